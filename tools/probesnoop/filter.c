// SPDX-License-Identifier: MIT
/* Parses a filter, and checks it against the type that its argument has at a site. */
#include "filter.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define SPACES " \t"

static const struct relation {
	const char *text;
	u8 outcomes;
} relations[] = {
	{ "==", IS_EQUAL },
	{ "!=", IS_LESS | IS_GREATER },
	{ "<=", IS_LESS | IS_EQUAL },
	{ ">=", IS_GREATER | IS_EQUAL },
	{ "<", IS_LESS },
	{ ">", IS_GREATER },
	{ "~", IS_EQUAL },
};

/* A long double holds every 64-bit integer exactly. */
static void read_number(const char *literal, struct filter *filter)
{
	char *end;
	long double number = strtold(literal, &end), whole = floorl(number);
	double wide = strtod(literal, NULL);
	float narrow = strtof(literal, NULL);

	if (end == literal || *end || isnan(number))
		return;
	filter->is_number = true;
	filter->is_negative = number < 0;
	memcpy(&filter->double_bits, &wide, sizeof(wide));
	memcpy(&filter->float_bits, &narrow, sizeof(narrow));
	if (whole < -0x1p63L) {
		filter->whole = 0; /* as a negative number's bits, below all of them */
	} else {
		whole = fminl(whole, 0x1p64L - 1);
		filter->whole = whole < 0 ? (u64)(s64)whole : (u64)whole;
		filter->has_fraction = whole != number;
	}
}

static int read_literal(const char *literal, struct filter *filter)
{
	size_t len = strlen(literal);
	bool is_quoted;

	while (len && isspace((u8)literal[len - 1]))
		len--;
	is_quoted = len >= 2 && strchr("\"'", literal[0]) && literal[len - 1] == literal[0];
	if (!len)
		return fail_usage(
			"a filter has nothing to compare with; write \"\" for an empty string");
	if (is_quoted) {
		literal++;
		len -= 2;
	}
	if (len >= GLOB_SIZE)
		return fail_usage(
			"a filter's text is over %d bytes long; use ~ with its start and a *",
			GLOB_SIZE - 1);
	memcpy(filter->text.text, literal, len);
	filter->is_string = is_quoted || filter->text.has_wildcards;
	if (!filter->is_string)
		read_number(filter->text.text, filter);
	return 0;
}

int filter_parse(const char *text, struct arg *arg, struct filter *filter)
{
	const char *name = text + strspn(text, SPACES);
	size_t len = strcspn(name, SPACES "=!<>~");
	const char *rest = name + len + strspn(name + len, SPACES);
	char copy[64];

	array_for_each(relation, relations) {
		if (!starts_with(rest, relation->text))
			continue;
		*filter = (struct filter){ .outcomes = relation->outcomes,
					   .text.has_wildcards = *rest == '~' };
		rest += strlen(relation->text);
		snprintf(copy, sizeof(copy), "%.*s", (int)len, name);
		return arg_parse(copy, arg) ?: read_literal(rest + strspn(rest, SPACES), filter);
	}
	return fail_usage(
		"cannot read the filter '%s'; write ARG OP LITERAL, where OP is one of == != < <= > >= ~",
		text);
}

/* A note does not say whether an argument is a string. If it has no type, the literal decides. */
static struct fetch fetch_for_literal(const struct filter *filter, struct arg arg,
				      const struct site_args *args)
{
	struct fetch fetch = fetch_of_arg(args, &arg);

	if (!filter->is_string || !arg_resolve(&arg, args->usdt) || arg.type != ARG_AS_NOTED ||
	    fetch.operand.size != sizeof(char *) || fetch.type == ITEM_DOUBLE)
		return fetch;
	arg.type = ARG_STR;
	return fetch_of_arg(args, &arg);
}

int filter_fetch(const struct filter *filter, const struct arg *arg, const struct site_args *args,
		 struct fetch *fetch)
{
	const struct usdt *usdt = args->usdt;
	bool is_ordering =
		filter->outcomes != IS_EQUAL && filter->outcomes != (IS_LESS | IS_GREATER);

	*fetch = fetch_for_literal(filter, *arg, args);
	if (fetch->operand.kind == OPERAND_UNKNOWN)
		return fail_usage("%s of %s:%s is missing or cannot be read; see probelist --sites",
				  arg->name, usdt->provider, usdt->name);
	if (fetch->type == ITEM_TEXT && is_ordering)
		return fail_usage("%s of %s:%s is a string; compare it with ==, != or ~", arg->name,
				  usdt->provider, usdt->name);
	if (fetch->type != ITEM_TEXT && !filter->is_number)
		return fail_usage(
			"%s of %s:%s is a number, and '%s' is not; write %s:str if it points to a string",
			arg->name, usdt->provider, usdt->name, filter->text.text, arg->name);
	return 0;
}
