// SPDX-License-Identifier: MIT
#include "functions.h"

#include <ctype.h>
#include <stdio.h>

#include "kinds.h"
#include "options.h"
#include "probe/demangle.h"
#include "probe/golang.h"
#include "bpf/spanlat/spanlat.h"
#include "util/glob.h"

#define WORD_MAX 64

/* What is known of each --function. */
static struct wish {
	char word[WORD_MAX]; /* every mangled name that can match has this in it */
	bool is_found;
	struct nearest nearest;
} wishes[SPAN_NAMES_MAX];

static char *objection; /* why the last function that matched cannot be timed */
static size_t function_count;

struct match {
	struct wanted_function function;
	char label[];
};

/* The longest identifier before any parameters, but none of those that mangling abbreviates. */
static void choose_word(const char *glob, char word[WORD_MAX])
{
	size_t best = 0;

	for (const char *at = glob; *at && !strchr("(<", *at) && !starts_with(at, "operator");) {
		size_t len = 0;

		while (isalnum((u8)at[len]) || at[len] == '_')
			len++;
		if (len > best && !starts_with(glob, "std::")) {
			best = len;
			snprintf(word, WORD_MAX, "%.*s", (int)len, at);
		}
		at += len ?: 1;
	}
}

/* A compiler's copy of a function stands for it; a part that it split off does not. */
static bool strip_suffix(const char *symbol, char name[DEMANGLED_MAX])
{
	static const char *const copies[] = { ".constprop.", ".isra.", ".lto_priv.", ".llvm." };

	snprintf(name, DEMANGLED_MAX, "%s", symbol);
	if (strstr(name, ".cold") || strstr(name, ".part."))
		return false;
	array_for_each(suffix, copies) {
		char *at = strstr(name, *suffix);

		if (at)
			*at = '\0';
	}
	return true;
}

/* Returns what to call the function if the glob number @index takes it. */
static const char *match_wish(size_t index, const char *symbol, char name[DEMANGLED_MAX])
{
	const char *glob = options.functions.items[index], *readable;
	struct wish *wish = &wishes[index];

	if (!strstr(symbol, wish->word))
		return NULL;
	if (streq(glob, symbol))
		return demangle(symbol, false);
	if (!strip_suffix(symbol, name))
		return NULL;
	readable = demangle(name, strchr(glob, '('));
	if (glob_matches(glob, readable) || streq(glob, name))
		return readable;
	nearest_offer(&wish->nearest, readable, readable);
	return NULL;
}

static int consider(const struct symbol *symbol, void *matches)
{
	char name[DEMANGLED_MAX];

	for (size_t i = 0; symbol->is_function && symbol->address && i < options.functions.len;
	     i++) {
		const char *label = match_wish(i, symbol->name, name);
		struct match *match;

		wishes[i].is_found |= label != NULL;
		if (!label || map_find(matches, &symbol->address, sizeof(symbol->address)))
			continue;
		if (function_count + ((struct map *)matches)->len == FUNCTIONS_MAX)
			return fail_usage("over %d functions match; narrow --function",
					  FUNCTIONS_MAX);
		match = map_add(matches, &symbol->address, sizeof(symbol->address),
				sizeof(*match) + strlen(label) + 1);
		if (!match)
			return fail_memory();
		match->function = (struct wanted_function){ strcpy(match->label, label),
							    symbol->address, symbol->size };
	}
	return 0;
}

static int add_function(struct module *module, const struct wanted_function *function)
{
	struct kind *kind = kind_get(function->name, function->name);
	int err = kind ? span_call_add(module, kind, function,
				       is_go(module->binary) ? CALL_GO : CALL_C) :
			 -ENOMEM;

	if (err != -ENOEXEC)
		return err;
	if (sites_picked())
		log_warn("%s", log_reason());
	free(objection);
	objection = strdup(log_reason());
	return 0;
}

int functions_pick(struct module *module, struct binary *binary)
{
	struct map matches = {}; /* by address */
	int err;

	for (size_t i = 0; i < options.functions.len; i++) {
		wishes[i].nearest.wanted = options.functions.items[i];
		choose_word(options.functions.items[i], wishes[i].word);
	}
	err = symbols_each(binary, consider, &matches);
	function_count += matches.len;
	map_for_each(struct match, match, &matches)
		err = err ?: add_function(module, &match->function);
	map_free(&matches);
	return err;
}

int functions_check_found(void)
{
	for (size_t i = 0; i < options.functions.len; i++) {
		const char *glob = options.functions.items[i];

		if (!wishes[i].is_found && wishes[i].nearest.count)
			return fail(ENOENT, "no function is named '%s'; the nearest are %s", glob,
				    nearest_list(&wishes[i].nearest));
		if (!wishes[i].is_found)
			return fail(
				ENOENT,
				"no function is named '%s'; it may be inlined, or need the program's debug symbols",
				glob);
	}
	return sites_picked() ?
		       0 :
		       fail(ENOEXEC, "%s",
			    objection ?: "those functions cannot be probed; choose others");
}
