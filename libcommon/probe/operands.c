// SPDX-License-Identifier: MIT
/*
 * Splits the argument string of a USDT note, and passes each operand to the parser of its syntax.
 * An argument is [-]SIZE[f]@OPERAND, where the operand is whatever the compiler printed for an
 * inline-assembly constraint. It may hold spaces and a second @, so arguments are told apart by
 * their size prefixes.
 */
#include "probe/operands.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/syntax.h"

#define OPERAND_TEXT_MAX 1024
#define LOWEST_MAPPING 65536

/* The length of the "-4@" or "8f@" at @text, or 0. */
static size_t prefix_length(const char *text)
{
	size_t len = *text == '-', digits = strspn(text + len, "0123456789");

	len += digits;
	len += text[len] == 'f';
	return digits && text[len] == '@' ? len + 1 : 0;
}

static size_t argument_length(const char *text)
{
	bool has_prefix = prefix_length(text);
	int depth = 0;
	size_t len;

	for (len = 0; text[len]; len++) {
		depth += (text[len] == '[') - (text[len] == ']');
		if (text[len] == ' ' &&
		    (prefix_length(text + len + 1) || (!has_prefix && depth <= 0)))
			break;
	}
	return len;
}

/* Returns false for a size that does not fit a register. */
static bool read_prefix(const char *text, struct operand *operand)
{
	size_t len = prefix_length(text);
	unsigned long size = len ? strtoul(text + (*text == '-'), NULL, 10) : 8;
	bool is_float = len && text[len - 2] == 'f';

	operand->size = size;
	operand->flags = is_float ? OPERAND_FLOAT : !len || *text == '-' ? OPERAND_SIGNED : 0;
	return size == 8 || size == 4 || (!is_float && (size == 2 || size == 1));
}

static bool uses_intel_syntax(const struct operands *operands)
{
	for (size_t i = 0; i < operands->count; i++) {
		const char *text = operands->source[i].text;

		if (is_intel(text + prefix_length(text)))
			return true;
	}
	return false;
}

/*
 * A bare number is a constant in Intel's syntax and an address in AT&T's. If no operand shows
 * which syntax is in use, a number too low to be an address is a constant, and others are unknown.
 */
static enum operand_kind scan_x86(struct scanner *scanner, const struct operands *all)
{
	const struct operand *operand = scanner->operand;
	enum operand_kind kind;

	if (uses_intel_syntax(all))
		return scan_intel(scanner);
	kind = scan_att(scanner);
	if (kind != OPERAND_MEMORY || operand->base != NO_REGISTER ||
	    operand->index != NO_REGISTER || scanner->has_symbol ||
	    strpbrk(all->source[0].text, "%$"))
		return kind;
	return operand->offset < LOWEST_MAPPING ? OPERAND_CONSTANT : OPERAND_UNKNOWN;
}

static void parse_one(struct operands *all, size_t index, const struct operand_context *context)
{
	struct operand *operand = &all->items[index];
	char text[OPERAND_TEXT_MAX];
	struct scanner scanner = { text, context->site, context->resolve, context->data, operand };
	enum operand_kind kind = OPERAND_UNKNOWN;

	*operand = (struct operand){ .base = NO_REGISTER, .index = NO_REGISTER };
	if (all->source[index].len < sizeof(text)) {
		snprintf(text, sizeof(text), "%.*s", (int)all->source[index].len,
			 all->source[index].text);
		scanner.at += prefix_length(text);
		if (read_prefix(text, operand) && context->machine == EM_X86_64)
			kind = scan_x86(&scanner, all);
		else if (read_prefix(text, operand) && context->machine == EM_AARCH64)
			kind = scan_arm64(&scanner);
		scanner.at += strspn(scanner.at, " ");
	}
	if (kind != OPERAND_UNKNOWN && !*scanner.at)
		operand->kind = kind;
	else
		*operand = (struct operand){};
}

void operands_parse(const char *text, const struct operand_context *context,
		    struct operands *result)
{
	result->count = 0;
	if (*text == ':')
		return;
	for (text += strspn(text, " "); *text && result->count < USDT_ARGS_MAX;
	     text += strspn(text, " ")) {
		result->source[result->count].text = text;
		result->source[result->count].len = argument_length(text);
		text += result->source[result->count++].len;
	}
	for (size_t i = 0; i < result->count; i++)
		parse_one(result, i, context);
}

const char *operand_type_name(const struct operand *operand)
{
	static const char *const names[] = { "uint8", "uint16", "uint32", "uint64" };

	if (operand->kind == OPERAND_UNKNOWN)
		return "unknown";
	if (operand->flags & OPERAND_FLOAT)
		return operand->size == 4 ? "float" : "double";
	return names[__builtin_ctz(operand->size)] + !!(operand->flags & OPERAND_SIGNED);
}
