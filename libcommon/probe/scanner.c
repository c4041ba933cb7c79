// SPDX-License-Identifier: MIT
/* Splits the text of an operand into tokens, words, numbers and sums. */
#include "probe/scanner.h"

#include <ctype.h>
#include <stdlib.h>

static void skip_spaces(struct scanner *scanner)
{
	scanner->at += strspn(scanner->at, " ");
}

bool scan_take(struct scanner *scanner, const char *token)
{
	skip_spaces(scanner);
	if (!starts_with(scanner->at, token))
		return false;
	scanner->at += strlen(token);
	return true;
}

static bool is_word_start(u8 c)
{
	return isalpha(c) || c == '_' || c == '.' || c >= 0x80;
}

bool scan_word(struct scanner *scanner, char word[WORD_MAX])
{
	const char *at;
	size_t len = 0;

	skip_spaces(scanner);
	at = scanner->at;
	while (is_word_start(at[len]) || (len && (isdigit((u8)at[len]) || at[len] == '$')))
		len++;
	if (!len || len >= WORD_MAX)
		return false;
	memcpy(word, at, len);
	word[len] = '\0';
	scanner->at += len;
	return true;
}

bool scan_number(struct scanner *scanner, u64 *number)
{
	char *end;

	skip_spaces(scanner);
	if (!isdigit((u8)*scanner->at))
		return false;
	errno = 0;
	*number = strtoull(scanner->at, &end, 0);
	if (errno)
		return false;
	scanner->at = end;
	return true;
}

static bool scan_symbol(struct scanner *scanner, u64 *address)
{
	char name[WORD_MAX];

	if (scanner->has_symbol || !scan_word(scanner, name) || !scanner->resolve)
		return false;
	scanner->has_symbol = scanner->resolve(scanner->data, name, address);
	return scanner->has_symbol;
}

bool scan_term(struct scanner *scanner)
{
	const char *start = scanner->at;
	bool negative = scan_take(scanner, "-");
	u64 value;

	if (!negative)
		scan_take(scanner, "+");
	if (!scan_number(scanner, &value) && (negative || !scan_symbol(scanner, &value))) {
		scanner->at = start;
		return false;
	}
	scanner->operand->offset =
		(s64)((u64)scanner->operand->offset + (negative ? -value : value));
	return true;
}

bool scan_sum(struct scanner *scanner)
{
	do {
		if (!scan_term(scanner))
			return false;
	} while (*scanner->at == '+' || *scanner->at == '-');
	return true;
}
