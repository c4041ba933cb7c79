// SPDX-License-Identifier: MIT
/* Parses the names and types of arguments, and completes them from the known probes. */
#include "probe/arg.h"

#include <stdio.h>

#include "cli/values.h"
#include "probe/known.h"

#define ARG_TEXT_MAX 64

static const char *const type_names[] = {
	[ARG_INT] = "int",     [ARG_UINT] = "uint", [ARG_HEX] = "hex",
	[ARG_FLOAT] = "float", [ARG_STR] = "str",
};

static u8 find_type(const char *word)
{
	for (size_t type = ARG_INT; type < ARRAY_SIZE(type_names); type++) {
		if (streq(type_names[type], word))
			return type;
	}
	return ARG_AS_NOTED;
}

static bool read_index(const char *word, u8 *index)
{
	u64 number;

	if (!starts_with(word, "arg") || parse_uint(word + 3, &number) || number >= USDT_ARGS_MAX)
		return false;
	*index = number;
	return true;
}

static char *take_end(char *text, struct arg *arg)
{
	if (starts_with(text, "start."))
		arg->end = ARG_AT_START;
	else if (starts_with(text, "end."))
		arg->end = ARG_AT_END;
	return arg->end ? strchr(text, '.') + 1 : text;
}

static bool read_name(const char *word, struct arg *arg)
{
	snprintf(arg->name, sizeof(arg->name), "%s", word);
	arg->index = ARG_BY_NAME;
	return read_index(word, &arg->index) || known_has_arg(word);
}

/* @implied is the index to take where argN is left out, or -1 if it may not be. */
static int parse(const char *text, int implied, struct arg *arg)
{
	char copy[ARG_TEXT_MAX], *rest, *word;

	*arg = (struct arg){};
	snprintf(copy, sizeof(copy), "%s", text);
	rest = take_end(copy, arg);
	word = strsep(&rest, ":");
	if (implied >= 0 && find_type(word)) {
		if (implied >= USDT_ARGS_MAX)
			return fail_usage("'%s' would be arg%d; a probe has arg0 to arg11", text,
					  implied);
		arg->index = implied;
		snprintf(arg->name, sizeof(arg->name), "arg%d", implied);
	} else if (read_name(word, arg)) {
		word = strsep(&rest, ":");
	} else {
		return fail_usage("'%s' names no argument; write arg0 to arg11, as in arg1:str",
				  text);
	}
	if (word && !(arg->type = find_type(word)))
		return fail_usage("'%s' is not a type; use int, uint, hex, float or str", word);
	if (rest && (arg->type != ARG_STR || !read_index(rest, &arg->length)))
		return fail_usage(
			"'%s' has a wrong length; only a string has one, as in arg1:str:arg2",
			text);
	arg->length += rest != NULL;
	return 0;
}

int arg_parse(const char *text, struct arg *arg)
{
	return parse(text, -1, arg);
}

int opt_arg(const struct opt *opt, const char *text)
{
	return arg_parse(text, opt->value);
}

int args_parse(const strings_t *texts, args_t *args)
{
	int next = 0;

	vec_for_each(text, texts) {
		struct arg arg;
		int err = parse(*text, next, &arg);

		if (!err && args->len == USDT_ARGS_MAX)
			err = fail_usage("too many arguments; give at most %d", USDT_ARGS_MAX);
		if (err || vec_push(args, arg))
			return err ?: -ENOMEM;
		next = arg.index == ARG_BY_NAME ? next + 1 : arg.index + 1;
	}
	return 0;
}

bool arg_resolve(struct arg *arg, const struct usdt *usdt)
{
	const struct known_probe *probe = usdt ? known_probe(usdt) : NULL;
	bool by_name = arg->index == ARG_BY_NAME;

	for (const struct arg *known = probe ? probe->args : NULL; known && known->name[0];
	     known++) {
		bool is_field = known->field_size || known->field_offset;

		if (by_name ? !streq(known->name, arg->name) :
			      known->index != arg->index || is_field)
			continue;
		arg->index = known->index;
		arg->field_size = known->field_size;
		arg->field_offset = known->field_offset;
		arg->type = arg->type ?: known->type;
		arg->struct_size = known->struct_size;
		if (arg->type == ARG_STR && !arg->length) {
			arg->length = known->length;
			arg->length_offset = known->length_offset;
		}
		return true;
	}
	return !by_name;
}
