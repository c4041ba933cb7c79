// SPDX-License-Identifier: MIT
/* Parses x86-64 operands, in AT&T's syntax and in Intel's. */
#include "probe/syntax.h"

enum width {
	WIDTH_64,
	WIDTH_32,
	WIDTH_16,
	WIDTH_8,
	WIDTH_HIGH_8,
	WIDTH_COUNT,
};

static const char *const register_names[][WIDTH_COUNT] = {
	[X86_AX] = { "rax", "eax", "ax", "al", "ah" },
	[X86_BX] = { "rbx", "ebx", "bx", "bl", "bh" },
	[X86_CX] = { "rcx", "ecx", "cx", "cl", "ch" },
	[X86_DX] = { "rdx", "edx", "dx", "dl", "dh" },
	[X86_SI] = { "rsi", "esi", "si", "sil" },
	[X86_DI] = { "rdi", "edi", "di", "dil" },
	[X86_BP] = { "rbp", "ebp", "bp", "bpl" },
	[X86_SP] = { "rsp", "esp", "sp", "spl" },
	[X86_R8] = { "r8", "r8d", "r8w", "r8b" },
	[X86_R9] = { "r9", "r9d", "r9w", "r9b" },
	[X86_R10] = { "r10", "r10d", "r10w", "r10b" },
	[X86_R11] = { "r11", "r11d", "r11w", "r11b" },
	[X86_R12] = { "r12", "r12d", "r12w", "r12b" },
	[X86_R13] = { "r13", "r13d", "r13w", "r13b" },
	[X86_R14] = { "r14", "r14d", "r14w", "r14b" },
	[X86_R15] = { "r15", "r15d", "r15w", "r15b" },
	[X86_IP] = { "rip" },
};

static bool scan_register(struct scanner *scanner, u8 *number, enum width *width)
{
	const char *start = scanner->at;
	char word[WORD_MAX];

	if (!scan_word(scanner, word))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(register_names); i++) {
		for (*width = 0; *width < WIDTH_COUNT; ++*width) {
			if (streq(register_names[i][*width] ?: "", word)) {
				*number = i;
				return true;
			}
		}
	}
	scanner->at = start;
	return false;
}

static bool scan_address_register(struct scanner *scanner, u8 *number)
{
	enum width width;

	return scan_register(scanner, number, &width) && width == WIDTH_64;
}

static enum operand_kind scan_value_register(struct scanner *scanner)
{
	enum width width;

	if (!scan_register(scanner, &scanner->operand->base, &width))
		return OPERAND_UNKNOWN;
	scanner->operand->shift = width == WIDTH_HIGH_8 ? 8 : 0;
	return OPERAND_REGISTER;
}

static bool scan_scale(struct scanner *scanner)
{
	u64 scale;

	if (!scan_number(scanner, &scale) || (scale != 1 && scale != 2 && scale != 4 && scale != 8))
		return false;
	scanner->operand->shift = __builtin_ctzll(scale);
	return true;
}

/* symbol(%rip) becomes an offset from the probe, which is the same at any load address. */
static enum operand_kind finish_address(struct scanner *scanner)
{
	struct operand *operand = scanner->operand;

	if (operand->index == X86_IP || (operand->base == X86_IP && !scanner->has_symbol))
		return OPERAND_UNKNOWN;
	if (operand->base == X86_IP)
		operand->offset = (s64)((u64)operand->offset - scanner->site);
	return OPERAND_MEMORY;
}

/* What follows the ( of sum(base,index,scale). */
static bool scan_att_registers(struct scanner *scanner)
{
	struct operand *operand = scanner->operand;

	if (scan_take(scanner, "%") && !scan_address_register(scanner, &operand->base))
		return false;
	if (scan_take(scanner, ",")) {
		if (!scan_take(scanner, "%") || !scan_address_register(scanner, &operand->index))
			return false;
		if (scan_take(scanner, ",") && !scan_scale(scanner))
			return false;
	}
	return scan_take(scanner, ")") &&
	       (operand->base != NO_REGISTER || operand->index != NO_REGISTER);
}

enum operand_kind scan_att(struct scanner *scanner)
{
	if (scan_take(scanner, "%"))
		return scan_value_register(scanner);
	if (scan_take(scanner, "$"))
		return scan_sum(scanner) ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
	if (*scanner->at != '(' && !scan_sum(scanner))
		return OPERAND_UNKNOWN;
	if (scan_take(scanner, "(") && !scan_att_registers(scanner))
		return OPERAND_UNKNOWN;
	return finish_address(scanner);
}

/* One of rdi, rsi*4, 4*rsi, 12 and a symbol, between Intel's brackets. */
static bool scan_intel_part(struct scanner *scanner)
{
	struct operand *operand = scanner->operand;
	const char *after_digits;
	bool scaled;
	enum width width;
	u8 number;

	scan_take(scanner, "+");
	scan_take(scanner, "offset "); /* clang writes this before a symbol */
	after_digits = scanner->at + strspn(scanner->at, " 0123456789");
	scaled = *after_digits == '*';
	if (scaled && !(scan_scale(scanner) && scan_take(scanner, "*")))
		return false;
	if (!scan_register(scanner, &number, &width))
		return !scaled && scan_term(scanner);
	if (!scaled && scan_take(scanner, "*")) {
		if (!scan_scale(scanner))
			return false;
		scaled = true;
	}
	if (!scaled && operand->base == NO_REGISTER)
		operand->base = number;
	else if (operand->index == NO_REGISTER)
		operand->index = number;
	else
		return false;
	return width == WIDTH_64;
}

static bool scan_intel_size(struct scanner *scanner)
{
	const char *start = scanner->at;
	char word[WORD_MAX];

	if (scan_word(scanner, word) && (scan_take(scanner, "PTR ") || scan_take(scanner, "ptr ")))
		return true;
	scanner->at = start;
	return false;
}

enum operand_kind scan_intel(struct scanner *scanner)
{
	bool is_memory = scan_intel_size(scanner);

	if (!is_memory && scan_value_register(scanner) == OPERAND_REGISTER)
		return OPERAND_REGISTER;
	if (scan_take(scanner, "OFFSET FLAT:"))
		return scan_sum(scanner) ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
	if (*scanner->at != '[' && !scan_sum(scanner))
		return OPERAND_UNKNOWN;
	if (scan_take(scanner, "[")) {
		do {
			if (!scan_intel_part(scanner))
				return OPERAND_UNKNOWN;
		} while (!scan_take(scanner, "]"));
	} else if (!is_memory) {
		return scanner->has_symbol ? OPERAND_UNKNOWN : OPERAND_CONSTANT;
	}
	return finish_address(scanner);
}

bool is_intel(const char *text)
{
	struct scanner scanner = { .at = text };
	enum width width;
	u8 number;

	if (scan_register(&scanner, &number, &width))
		return !*scanner.at || *scanner.at == ' ';
	return scan_intel_size(&scanner) || *text == '[' || starts_with(text, "OFFSET ");
}
