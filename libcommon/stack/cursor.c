// SPDX-License-Identifier: MIT
/* Steps from a frame to its caller, by evaluating DWARF's CFI or by the frame pointer. */
#include "stack/cursor.h"

#include <dwarf.h>

#define EXPRESSION_DEPTH 8
#define X86_SIGCONTEXT_AT 40 /* in ucontext_t */
#define ADDRESS_BITS 48	     /* arm64 may sign a return address in the bits above */

void cursor_init(struct cursor *cursor, const struct sample *sample)
{
	static const u8 x86_registers[] = { X86_AX,  X86_DX,  X86_CX,  X86_BX,	X86_SI,	 X86_DI,
					    X86_BP,  X86_SP,  X86_R8,  X86_R9,	X86_R10, X86_R11,
					    X86_R12, X86_R13, X86_R14, X86_R15, X86_IP };

	*cursor = (struct cursor){ sample, sample->registers[REGISTER_IP], .known = ~0ULL,
				   .is_exact = true };
	for (size_t i = 0; i < DWARF_REGISTERS; i++)
		cursor->registers[i] =
			sample->registers[!HAS_LINK_REGISTER ?
						  x86_registers[i % ARRAY_SIZE(x86_registers)] :
						  i];
}

static bool get_register(const struct cursor *cursor, u64 number, u64 *value)
{
	if (number >= DWARF_REGISTERS || !(cursor->known >> number & 1))
		return false;
	*value = cursor->registers[number];
	return true;
}

static const struct link *find_link(const struct sample *sample, u64 address)
{
	for (u32 i = 0; i < min(sample->link_count, SAMPLE_LINKS_MAX); i++) {
		if (sample->links[i].address == address)
			return &sample->links[i];
	}
	return NULL;
}

const struct link *cursor_link(const struct cursor *cursor)
{
	u64 pointer;

	return get_register(cursor, DWARF_FP, &pointer) ? find_link(cursor->sample, pointer) : NULL;
}

/* Reads the stack's copy. Beyond it, the links still have each frame pointer and return address. */
static bool read_word(const struct sample *sample, u64 address, u64 *value)
{
	u64 offset = address - sample->registers[REGISTER_SP];
	u64 beyond = address - sample->interrupted_sp;
	const struct link *link;

	if (offset < sample->size && sample->size - offset >= sizeof(*value))
		memcpy(value, sample->stack + offset, sizeof(*value));
	else if (beyond < sample->interrupted_size &&
		 sample->interrupted_size - beyond >= sizeof(*value))
		memcpy(value, sample->stack + SAMPLE_INTERRUPTED_AT + beyond, sizeof(*value));
	else if ((link = find_link(sample, address)))
		*value = link->next;
	else if ((link = find_link(sample, address - sizeof(*value))))
		*value = link->return_address;
	else
		return false;
	return true;
}

bool cursor_is_at_frame(const struct cursor *cursor)
{
	u64 pointer, next;

	if (cursor_link(cursor))
		return true;
	return get_register(cursor, DWARF_FP, &pointer) && pointer % sizeof(u64) == 0 &&
	       pointer >= cursor->registers[DWARF_SP] &&
	       read_word(cursor->sample, pointer, &next) && next > pointer &&
	       read_word(cursor->sample, next, &next);
}

static u64 strip_signature(u64 address)
{
	return !HAS_LINK_REGISTER ? address : address & ((1ULL << ADDRESS_BITS) - 1);
}

bool cursor_read(const struct cursor *cursor, u64 address, u64 *value)
{
	return read_word(cursor->sample, address, value);
}

u64 cursor_strip_signature(u64 address)
{
	return strip_signature(address);
}

bool cursor_leaf_return(const struct cursor *cursor, u64 *address)
{
	if (!HAS_LINK_REGISTER)
		return read_word(cursor->sample, cursor->registers[DWARF_SP], address);
	*address = strip_signature(cursor->registers[DWARF_LINK]);
	return true;
}

/* The operations that push without popping. */
static bool push_operand(const struct cursor *cursor, u64 frame_address, const Dwarf_Op *op,
			 u64 *value)
{
	bool is_numbered = op->atom == DW_OP_bregx || op->atom == DW_OP_regx;

	if (op->atom == DW_OP_call_frame_cfa)
		*value = frame_address;
	else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*value = op->atom - DW_OP_lit0;
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*value = op->number;
	else if (is_numbered && get_register(cursor, op->number, value))
		*value += op->number2;
	else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 &&
		 get_register(cursor, op->atom - DW_OP_breg0, value))
		*value += op->number;
	else
		return false;
	return true;
}

/* The binary operations that the CFI of PLT stubs uses. */
static bool combine(u8 operation, u64 *left, u64 right)
{
	if (operation == DW_OP_plus)
		*left += right;
	else if (operation == DW_OP_minus)
		*left -= right;
	else if (operation == DW_OP_and)
		*left &= right;
	else if (operation == DW_OP_shl)
		*left <<= right & 63;
	else if (operation == DW_OP_ge)
		*left = (s64)*left >= (s64)right;
	else
		return false;
	return true;
}

static bool evaluate(const struct cursor *cursor, u64 frame_address, const Dwarf_Op *ops,
		     size_t count, u64 *result)
{
	u64 stack[EXPRESSION_DEPTH];
	size_t depth = 0;

	for (const Dwarf_Op *op = ops; op < ops + count && op->atom != DW_OP_stack_value; op++) {
		if (depth < EXPRESSION_DEPTH &&
		    push_operand(cursor, frame_address, op, &stack[depth]))
			depth++;
		else if (depth && op->atom == DW_OP_plus_uconst)
			stack[depth - 1] += op->number;
		else if (depth >= 2 && combine(op->atom, &stack[depth - 2], stack[depth - 1]))
			depth--;
		else if (!depth || op->atom != DW_OP_deref ||
			 !read_word(cursor->sample, stack[depth - 1], &stack[depth - 1]))
			return false;
	}
	*result = depth ? stack[depth - 1] : 0;
	return depth;
}

enum recovery {
	RECOVERED,
	UNDEFINED,
	UNREADABLE,
};

static enum recovery recover(const struct cursor *cursor, Dwarf_Frame *rules, u64 frame_address,
			     int number, u64 *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	u8 last;

	if (dwarf_frame_register(rules, number, room, &ops, &count))
		return UNREADABLE;
	if (!count)
		return ops				   ? UNDEFINED :
		       get_register(cursor, number, value) ? RECOVERED :
							     UNREADABLE;
	if (!evaluate(cursor, frame_address, ops, count, value))
		return UNREADABLE;
	last = ops[count - 1].atom;
	if (last == DW_OP_stack_value || last == DW_OP_regx)
		return RECOVERED;
	/* In an epilogue, GCC's rules still point at the slot that a register was popped from. */
	if (cursor->is_exact && number != DWARF_LINK && *value < cursor->registers[DWARF_SP])
		return get_register(cursor, number, value) ? RECOVERED : UNREADABLE;
	return read_word(cursor->sample, *value, value) ? RECOVERED : UNREADABLE;
}

enum step step_by_cfi(struct cursor *cursor, Dwarf_Frame *rules)
{
	struct cursor caller = { .sample = cursor->sample };
	int link = dwarf_frame_info(rules, NULL, NULL, &caller.is_exact);
	enum recovery found;
	u64 frame_address;
	Dwarf_Op *ops;
	size_t count;

	if (link < 0 || dwarf_frame_cfa(rules, &ops, &count) ||
	    !evaluate(cursor, 0, ops, count, &frame_address))
		return STEP_FAILED;
	found = recover(cursor, rules, frame_address, link, &caller.ip);
	if (found != RECOVERED || !caller.ip)
		return found == UNREADABLE ? STEP_FAILED : STEP_AT_ROOT;
	for (int i = 0; i < DWARF_REGISTERS; i++) {
		/* libdw reports some callee-saved registers as undefined if they are untouched. */
		found = recover(cursor, rules, frame_address, i, &caller.registers[i]);
		if (found == RECOVERED ||
		    (found == UNDEFINED && get_register(cursor, i, &caller.registers[i])))
			caller.known |= 1ULL << i;
	}
	if (!caller.is_exact)
		caller.registers[DWARF_SP] = frame_address;
	caller.known |= 1ULL << DWARF_SP;
	caller.ip = strip_signature(caller.ip);
	*cursor = caller;
	return STEP_DONE;
}

enum step step_by_frame_pointer(struct cursor *cursor)
{
	u64 pointer, next, ip;

	if (!get_register(cursor, DWARF_FP, &pointer))
		return STEP_FAILED;
	if (!pointer)
		return STEP_AT_ROOT;
	if (!read_word(cursor->sample, pointer, &next) ||
	    !read_word(cursor->sample, pointer + sizeof(u64), &ip) || next == pointer)
		return STEP_FAILED;
	cursor->ip = strip_signature(ip);
	cursor->is_exact = false;
	cursor->registers[DWARF_FP] = next;
	cursor->registers[DWARF_SP] = pointer + 2 * sizeof(u64);
	cursor->known = 1ULL << DWARF_FP | 1ULL << DWARF_SP;
	return STEP_DONE;
}

enum step step_by_signal_context(struct cursor *cursor)
{
	/* DWARF's numbers, in the order of struct sigcontext: r8 to r15, and so on up to rip. */
	static const u8 numbers[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	u64 saved = cursor->registers[DWARF_SP] + X86_SIGCONTEXT_AT;
	struct cursor interrupted = { cursor->sample, .known = ~0ULL, .is_exact = true };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (!cursor_read(cursor, saved + i * sizeof(u64),
				 &interrupted.registers[numbers[i]]))
			return STEP_FAILED;
	}
	interrupted.ip = interrupted.registers[DWARF_LINK];
	*cursor = interrupted;
	return STEP_DONE;
}
