// SPDX-License-Identifier: MIT
#include "unit.h"

#include <elf.h>
#include <stdio.h>

#include "probe/operands.h"

#define SITE 0x1000
#define SYMBOL 0x404020
#define NONE NO_REGISTER
#define ROUNDS 20000

/* clang-format off */
#define CONSTANT(value)		{ value, OPERAND_CONSTANT, 0, 0, NONE, NONE }
#define REGISTER(number, shift)	{ 0, OPERAND_REGISTER, 0, 0, number, NONE, shift }
#define AT(base, offset)	{ offset, OPERAND_MEMORY, 0, 0, base, NONE }
#define ELEMENT(base, index, shift, offset, flags) \
	{ offset, OPERAND_MEMORY, flags, 0, base, index, shift }
#define AT_SYMBOL(offset)	AT(X86_IP, SYMBOL + (offset) - SITE)
/* clang-format on */

struct form {
	const char *text;
	struct operand place; /* all but the size and sign; left out if it cannot be read */
};

static bool resolve(void *data __maybe_unused, const char *name, u64 *address)
{
	*address = SYMBOL;
	return streq(name, "g") || streq(name, "count.0");
}

static struct operands parse(int machine, const char *text)
{
	struct operands all;

	operands_parse(text, &(struct operand_context){ machine, SITE, resolve }, &all);
	return all;
}

static void assert_operand(const char *text, const struct operand *is, const struct operand *wanted)
{
	if (memcmp(is, wanted, offsetof(struct operand, shift) + 1) != 0)
		print_error("in '%s'\n", text);
	assert_memory_equal(is, wanted, offsetof(struct operand, shift) + 1);
}

/* Each form is tried alone, and between two of @neighbour, which it must leave readable. */
static void check_forms(int machine, const char *neighbour, const struct form *forms, size_t count)
{
	const struct operand beside = parse(machine, neighbour).items[0];
	char text[256];

	assert_int_equal(beside.kind, OPERAND_REGISTER);
	for (const struct form *form = forms; form < forms + count; form++) {
		struct operand wanted = form->place;
		struct operands all;

		wanted.size = wanted.kind ? 4 : 0;
		snprintf(text, sizeof(text), "4@%s", form->text);
		all = parse(machine, text);
		assert_int_equal(all.count, 1);
		assert_operand(text, &all.items[0], &wanted);

		snprintf(text, sizeof(text), "%s 4@%s %s", neighbour, form->text, neighbour);
		all = parse(machine, text);
		assert_int_equal(all.count, 3);
		assert_operand(text, &all.items[0], &beside);
		assert_operand(text, &all.items[1], &wanted);
		assert_operand(text, &all.items[2], &beside);
	}
}

TEST(att_forms)
{
	static const struct form forms[] = {
		{ "%rsi", REGISTER(X86_SI, 0) },
		{ "%r8d", REGISTER(X86_R8, 0) },
		{ "%dil", REGISTER(X86_DI, 0) },
		{ "%r9b", REGISTER(X86_R9, 0) },
		{ "%si", REGISTER(X86_SI, 0) },
		{ "%ah", REGISTER(X86_AX, 8) },
		{ "$-5", CONSTANT(-5) },
		{ "$0x10", CONSTANT(16) },
		{ "$-9223372036854775808", CONSTANT(INT64_MIN) },
		{ "$g+4", CONSTANT(SYMBOL + 4) },
		{ "-20(%rbp)", AT(X86_BP, -20) },
		{ "(%rsp)", AT(X86_SP, 0) },
		{ "12(%rdi,%rsi,4)", ELEMENT(X86_DI, X86_SI, 2, 12, 0) },
		{ "(%rdx,%rsi)", ELEMENT(X86_DX, X86_SI, 0, 0, 0) },
		{ "g(,%rdi,8)", ELEMENT(NONE, X86_DI, 3, SYMBOL, 0) },
		{ "g(%rdi)", AT(X86_DI, SYMBOL) },
		{ "g", AT(NONE, SYMBOL) },
		{ "g(%rip)", AT_SYMBOL(0) },
		{ "8+g(%rip)", AT_SYMBOL(8) },
		{ "g+8(%rip)", AT_SYMBOL(8) },
		{ "-4+count.0(%rip)", AT_SYMBOL(-4) },
		{ "stripped(%rip)" },
		{ ".LC0(%rip)" },
		{ "g@GOTPCREL(%rip)" },
		{ "g-g(%rip)" },
		{ "8(%rip)" },
		{ "%xmm0" },
		{ "%st(1)" },
		{ "%fs:g@tpoff" },
		{ "%fs:40" },
		{ "g@dtpoff(%rax)" },
		{ "(%eax)" },
		{ "(%rdi,%rsi,3)" },
		{ "(%rdi" },
		{ "()" },
		{ "$99999999999999999999" },
		{ "" },
	};

	check_forms(EM_X86_64, "-8@%rbx", forms, ARRAY_SIZE(forms));
}

TEST(intel_forms)
{
	static const struct form forms[] = {
		{ "edx", REGISTER(X86_DX, 0) },
		{ "bh", REGISTER(X86_BX, 8) },
		{ "-5", CONSTANT(-5) },
		{ "7", CONSTANT(7) },
		{ "OFFSET FLAT:g", CONSTANT(SYMBOL) },
		{ "DWORD PTR [rdi]", AT(X86_DI, 0) },
		{ "DWORD PTR -20[rbp]", AT(X86_BP, -20) },
		{ "DWORD PTR [rbp-20]", AT(X86_BP, -20) },
		{ "DWORD PTR 12[rdi+rsi*4]", ELEMENT(X86_DI, X86_SI, 2, 12, 0) },
		{ "DWORD PTR [rdi+12+rsi*4]", ELEMENT(X86_DI, X86_SI, 2, 12, 0) },
		{ "DWORD PTR g[0+rdi*4]", ELEMENT(NONE, X86_DI, 2, SYMBOL, 0) },
		{ "DWORD PTR g[rip+8]", AT_SYMBOL(8) },
		{ "[rsp - 7]", AT(X86_SP, -7) },
		{ "dword ptr [rdi + 4*rsi + 12]", ELEMENT(X86_DI, X86_SI, 2, 12, 0) },
		{ "[rip + offset g]", AT_SYMBOL(0) },
		{ "[rip + offset .LCPI6_0]" },
		{ "DWORD PTR fs:g@tpoff" },
		{ "DWORD PTR [rax+rbx+rcx]" },
		{ "DWORD PTR [rax-rbx]" },
		{ "xmm0" },
	};

	check_forms(EM_X86_64, "-8@rbx", forms, ARRAY_SIZE(forms));
}

TEST(a_bare_number_is_what_its_neighbours_syntax_makes_it)
{
	assert_int_equal(parse(EM_X86_64, "4@4210720 4@%eax").items[0].kind, OPERAND_MEMORY);
	assert_int_equal(parse(EM_X86_64, "4@4210720 4@eax").items[0].kind, OPERAND_CONSTANT);
	assert_int_equal(parse(EM_X86_64, "4@4210720").items[0].kind, OPERAND_UNKNOWN);
}

TEST(aarch64_forms)
{
	static const struct form forms[] = {
		{ "x1", REGISTER(1, 0) },
		{ "w30", REGISTER(ARM64_LR, 0) },
		{ "sp", REGISTER(ARM64_SP, 0) },
		{ "x31", REGISTER(ARM64_SP, 0) },
		{ "xzr", CONSTANT(0) },
		{ "-5", CONSTANT(-5) },
		{ "#4210720", CONSTANT(4210720) },
		{ "[x12]", AT(12, 0) },
		{ "[sp, 96]", AT(ARM64_SP, 96) },
		{ "[x29, #-20]", AT(ARM64_FP, -20) },
		{ "[x0, x1]", ELEMENT(0, 1, 0, 0, 0) },
		{ "[x0, x1, lsl 2]", ELEMENT(0, 1, 2, 0, 0) },
		{ "[x0, w1, sxtw #2]", ELEMENT(0, 1, 2, 0, OPERAND_INDEX_S32) },
		{ "[x0, w1, uxtw]", ELEMENT(0, 1, 0, 0, OPERAND_INDEX_U32) },
		{ "[x0, #:lo12:g+8]", AT(0, 0x28) },
		{ "[x0, #:lo12:.LANCHOR0]" },
		{ "[x0, w1]" },
		{ "[x0, 8]!" },
		{ "[w0]" },
		{ "x32" },
		{ "v0" },
		{ "d0" },
	};

	check_forms(EM_AARCH64, "-8@x19", forms, ARRAY_SIZE(forms));
}

static void assert_types(int machine, const char *text, const char *expected)
{
	struct operands all = parse(machine, text);
	struct buf types = {};

	for (size_t i = 0; i < all.count; i++)
		buf_add_item(&types, operand_type_name(&all.items[i]));
	assert_buf(&types, expected);
}

TEST(the_prefix_gives_the_type)
{
	assert_types(EM_X86_64, "-1@%rsi 2@%rsi -4@%rsi 8@%rsi", "int8, uint16, int32, uint64");
	assert_types(EM_X86_64, "8f@%rsi 4f@-8(%rbp)", "double, float");
	assert_types(EM_X86_64, "16f@8(%rsp) -16@%rax 2f@%ax 0@%al 264@%rax 1@%al",
		     "unknown, unknown, unknown, unknown, unknown, uint8");
	assert_types(EM_X86_64, "%rdi -8(%rbp) $3", "int64, int64, int64");
	assert_types(EM_AARCH64, "[sp, 8] x0", "int64, int64");
	assert_types(EM_RISCV, "8@a0 -4@8(sp)", "unknown, unknown");
	assert_types(EM_X86_64, "", "");
	assert_types(EM_X86_64, ":", "");
}

/* --- Properties */

static u64 seed;

static u64 below(u64 limit)
{
	return next_random(&seed) % limit;
}

enum syntax {
	ATT,
	INTEL,
	ARM64,
	SYNTAX_COUNT
};

/* In the order of struct pt_regs. */
static const char *const x86_names[] = { "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10",
					 "r9",	"r8",  "rax", "rcx", "rdx", "rsi", "rdi" };

static struct operand random_operand(enum syntax syntax)
{
	size_t registers = syntax == ARM64 ? ARM64_SP : ARRAY_SIZE(x86_names);
	struct operand made = { .kind = 1 + below(3), .size = 1 << below(4), NONE, NONE };

	made.flags = made.size >= 4 && !below(4) ? OPERAND_FLOAT : below(2) ? OPERAND_SIGNED : 0;
	if (made.kind != OPERAND_CONSTANT)
		made.base = below(registers);
	if (made.kind == OPERAND_MEMORY && below(2)) {
		made.index = below(registers);
		made.shift = below(4);
	}
	if (made.kind != OPERAND_REGISTER && (syntax != ARM64 || made.index == NONE))
		made.offset = (s64)next_random(&seed) >> below(64);
	return made;
}

static void write_x86(struct buf *out, const struct operand *it, bool att)
{
	if (it->kind == OPERAND_CONSTANT) {
		buf_printf(out, att ? "$%lld" : "%lld", it->offset);
	} else if (it->kind == OPERAND_REGISTER) {
		buf_printf(out, att ? "%%%s" : "%s", x86_names[it->base]);
	} else {
		buf_printf(out, att ? "%lld(%%%s" : "QWORD PTR %lld[%s", it->offset,
			   x86_names[it->base]);
		if (it->index != NONE)
			buf_printf(out, att ? ",%%%s,%d" : "+%s*%d", x86_names[it->index],
				   1 << it->shift);
		buf_putc(out, att ? ')' : ']');
	}
}

static void write_operand(struct buf *out, const struct operand *it, enum syntax syntax)
{
	buf_printf(out, " %s%d%s@", it->flags & OPERAND_SIGNED ? "-" : "", it->size,
		   it->flags & OPERAND_FLOAT ? "f" : "");
	if (syntax != ARM64)
		write_x86(out, it, syntax == ATT);
	else if (it->kind == OPERAND_CONSTANT)
		buf_printf(out, "%lld", it->offset);
	else if (it->kind == OPERAND_REGISTER)
		buf_printf(out, "x%d", it->base);
	else if (it->index == NONE)
		buf_printf(out, "[x%d, %lld]", it->base, it->offset);
	else
		buf_printf(out, "[x%d, x%d, lsl %d]", it->base, it->index, it->shift);
}

/* Returns the machine. The first is no constant, since those alone do not show the syntax. */
static int random_note(struct buf *text, struct operands *made)
{
	static const char *const unreadable[] = { "8@%xmm0", "8f@QWORD PTR .LC0[rip]",
						  "16@[sp, 16]" };
	enum syntax syntax = below(SYNTAX_COUNT);

	made->count = 1 + below(USDT_ARGS_MAX);
	for (size_t i = 0; i < made->count; i++) {
		do
			made->items[i] = random_operand(syntax);
		while (!i && made->items[i].kind == OPERAND_CONSTANT);
		if (below(8)) {
			write_operand(text, &made->items[i], syntax);
		} else {
			made->items[i] = (struct operand){};
			buf_printf(text, " %s", unreadable[syntax]);
		}
	}
	return syntax == ARM64 ? EM_AARCH64 : EM_X86_64;
}

TEST(what_is_written_is_read_back)
{
	seed = 1;
	for (int round = 0; round < ROUNDS; round++) {
		struct buf text = {};
		struct operands made, all;
		int machine = random_note(&text, &made);

		all = parse(machine, buf_str(&text));
		assert_int_equal(all.count, made.count);
		for (size_t i = 0; i < all.count; i++)
			assert_operand(text.data, &all.items[i], &made.items[i]);
		buf_free(&text);
	}
}

/* What the BPF program relies on. */
static void assert_sound(const struct operand *it, int machine)
{
	u8 last = machine == EM_AARCH64 ? ARM64_SP : X86_SP;

	assert_true(it->size == 1 || it->size == 2 || it->size == 4 || it->size == 8);
	assert_true(it->base <= last || (it->base == NONE && it->kind != OPERAND_REGISTER));
	assert_true(it->index <= last || it->index == NONE);
	assert_in_range(it->shift, 0, 8);
}

TEST(damaged_text_gives_sound_operands_or_none)
{
	static const char bytes[] = " @%$#()[],+-*:.0189fgxw\xff";

	seed = 2;
	for (int round = 0; round < ROUNDS; round++) {
		struct buf text = {};
		struct operands all;
		int machine = random_note(&text, &all);

		for (u64 left = 1 + below(8); left; left--)
			text.data[below(text.len)] = bytes[below(sizeof(bytes))];
		if (!below(16))
			buf_fill(&text, below(text.len), bytes[below(sizeof(bytes))], below(2000));
		all = parse(machine, buf_str(&text));
		assert_in_range(all.count, 0, USDT_ARGS_MAX);
		for (size_t i = 0; i < all.count; i++) {
			assert_true(all.source[i].text + all.source[i].len <= text.data + text.len);
			if (all.items[i].kind != OPERAND_UNKNOWN)
				assert_sound(&all.items[i], machine);
		}
		buf_free(&text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(att_forms),
		cmocka_unit_test(intel_forms),
		cmocka_unit_test(a_bare_number_is_what_its_neighbours_syntax_makes_it),
		cmocka_unit_test(aarch64_forms),
		cmocka_unit_test(the_prefix_gives_the_type),
		cmocka_unit_test(what_is_written_is_read_back),
		cmocka_unit_test(damaged_text_gives_sound_operands_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
