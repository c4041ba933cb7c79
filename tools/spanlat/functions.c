// SPDX-License-Identifier: MIT
/* Matches the globs of --function against a file's symbols, mangled or not. */
#include "functions.h"

#include <ctype.h>
#include <stdio.h>

#include "options.h"
#include "probe/demangle.h"
#include "probe/inlined.h"
#include "util/glob.h"

#define FUNCTIONS_MAX 256
#define INLINED_NAMES_SHOWN 3

struct match {
	struct wanted_function function;
	char label[];
};

/* The longest identifier before any parameters, but none of those that mangling abbreviates. */
static void choose_word(const char *glob, char word[FUNCTION_WORD_MAX])
{
	size_t best = 0;

	for (const char *at = glob; *at && !strchr("(<", *at) && !starts_with(at, "operator");) {
		size_t len = 0;

		while (isalnum((u8)at[len]) || at[len] == '_')
			len++;
		if (len > best && !starts_with(glob, "std::")) {
			best = len;
			snprintf(word, FUNCTION_WORD_MAX, "%.*s", (int)len, at);
		}
		at += len ?: 1;
	}
}

/* Accepts a compiler's specialised copy of a function, but not a part split off from it. */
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

/* Returns what to call the function if @glob matches it. */
static const char *match_symbol(struct function_search *search, const char *glob,
				const char *symbol, char name[DEMANGLED_MAX])
{
	const char *readable;

	if (!strstr(symbol, search->word))
		return NULL;
	if (streq(glob, symbol))
		return demangle(symbol, false);
	if (!strip_suffix(symbol, name))
		return NULL;
	readable = demangle(name, strchr(glob, '('));
	if (glob_matches(glob, readable) || streq(glob, name))
		return readable;
	nearest_offer(&search->nearest, readable, readable);
	return NULL;
}

/* By name, because a file is read again when it changes or is loaded anew. */
static bool is_one_name_too_many(struct functions *functions, const char *label)
{
	if (map_find(&functions->names, label, strlen(label)))
		return false;
	return functions->names.len == FUNCTIONS_MAX ||
	       !map_add(&functions->names, label, strlen(label), 0);
}

static int consider(const struct symbol *symbol, void *context)
{
	struct functions *functions = context;
	struct map *matches = &functions->matches;
	char name[DEMANGLED_MAX];

	for (size_t i = 0; symbol->is_function && symbol->address && i < options.functions.len;
	     i++) {
		const char *label = match_symbol(&functions->searches[i],
						 options.functions.items[i], symbol->name, name);
		struct match *match;

		functions->searches[i].is_found |= label != NULL;
		if (!label || map_find(matches, &symbol->address, sizeof(symbol->address)))
			continue;
		if (matches->len == FUNCTIONS_MAX || is_one_name_too_many(functions, label))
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

static int add_function(struct functions *functions, struct binary *binary,
			const struct wanted_function *function)
{
	int err = span_call_add(functions->kinds, binary, function);

	if (err != -ENOEXEC)
		return err;
	if (functions->kinds->producer->session->user_sites)
		log_warn("%s", log_reason());
	free(functions->rejection);
	functions->rejection = strdup(log_reason());
	return 0;
}

/* DWARF names a C++ function that has internal linkage without its namespaces. */
static const char *match_unqualified(const struct functions *functions, const char *name)
{
	map_for_each(struct match, match, &functions->matches) {
		const char *colon = strrchr(match->label, ':');

		if (colon && streq(colon + 1, name))
			return match->label;
	}
	return NULL;
}

static int count_inlined_call(const struct symbol *callee, void *context)
{
	struct functions *functions = context;
	const char *label = NULL;
	char name[DEMANGLED_MAX];

	for (size_t i = 0; !label && i < options.functions.len; i++)
		label = match_symbol(&functions->searches[i], options.functions.items[i],
				     callee->name, name);
	label = label ?: match_unqualified(functions, callee->name);
	functions->inlined_calls += label != NULL;
	if (label && functions->inlined.len <= INLINED_NAMES_SHOWN)
		map_ensure(&functions->inlined, label, strlen(label), 0);
	return 0;
}

static void warn_of_inlined_calls(struct functions *functions, struct binary *binary)
{
	struct buf names = {};
	size_t count = 0;

	functions->inlined_calls = 0;
	if (inlined_calls_each(binary, count_inlined_call, functions) == -E2BIG)
		log_warn(
			"%s has over %d MB of DWARF, which is not searched; any inlined calls are missed",
			binary->path, INLINED_DWARF_MAX >> 20);
	map_for_each(void, name, &functions->inlined)
		buf_add_item(&names, count++ < INLINED_NAMES_SHOWN ? map_key(name, NULL) : "...");
	if (count)
		log_warn(
			"%s %s inlined in %zu place%s in %s, and those calls are missed; time a caller or a callee, or build without inlining",
			buf_str(&names), count == 1 ? "is" : "are", functions->inlined_calls,
			plural(functions->inlined_calls), binary->path);
	map_free(&functions->inlined);
	buf_free(&names);
}

int functions_pick(struct functions *functions, struct binary *binary)
{
	int err;

	for (size_t i = 0; i < options.functions.len; i++) {
		functions->searches[i].nearest.wanted = options.functions.items[i];
		choose_word(options.functions.items[i], functions->searches[i].word);
	}
	err = symbols_each(binary, consider, functions);
	map_for_each(struct match, match, &functions->matches)
		err = err ?: add_function(functions, binary, &match->function);
	if (!err && binary->user_sites)
		warn_of_inlined_calls(functions, binary);
	map_free(&functions->matches);
	return err;
}

int functions_check_found(struct functions *functions)
{
	for (size_t i = 0; i < options.functions.len; i++) {
		struct function_search *search = &functions->searches[i];
		const char *glob = options.functions.items[i];

		if (!search->is_found && search->nearest.count)
			return fail(ENOENT, "no function is named '%s'; the nearest are %s", glob,
				    nearest_list(&search->nearest));
		if (!search->is_found)
			return fail(
				ENOENT,
				"no function is named '%s'; it may be inlined, or need the program's debug symbols",
				glob);
	}
	if (functions->kinds->producer->session->user_sites)
		return 0;
	return fail(ENOEXEC, "%s",
		    functions->rejection ?: "those functions cannot be probed; choose others");
}
