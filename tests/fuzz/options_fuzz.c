// SPDX-License-Identifier: MIT
/* Tries the input as each kind of argument, and the words between NULs as a command line. */
#include "cli/values.h"
#include "fuzz.h"
#include "probe/pattern.h"
#include "probesnoop/filter.h"
#include "util/escape.h"

static void try_pattern(const char *text)
{
	struct binary binary = { .path = "/lib/libshop.so.1" };
	struct usdt usdt = { &binary, 0, "shop", "order__start", "", "checkout" };
	struct pattern pattern;

	binary.usdts.items = &usdt;
	/* A bpftrace probe's path is looked up, and real files are no part of the test. */
	if (strchr(text, '/') || pattern_parse(text, &pattern))
		return;
	pattern_matches(&pattern, &usdt);
	pattern_free(&pattern);
}

static void try_escaping(const uint8_t *data, size_t size)
{
	struct buf out = {};

	escape_text(&out, (const char *)data, size);
	escape_json(&out, (const char *)data, size);
	for (size_t i = 0; i < out.len; i++)
		assert((u8)out.data[i] >= ' ' && out.data[i] != 0x7f);
	buf_free(&out);
}

static void try_command_line(const uint8_t *data, size_t size)
{
	static const char *const words[] = { "linear", "log2", NULL };
	char *text = calloc(size + 1, 1), *argv[32] = { "fuzz" };
	strings_t list = {};
	args_t args = {};
	int argc = 1, choice;
	u64 number;
	bool flag;
	const struct opt options[] = {
		{ 'f', "flag", NULL, "", OPT_FLAG(&flag) },
		{ 'n', "number", "N", "", OPT_UINT(&number, 1, 5000) },
		{ 's', "size", "SIZE", "", OPT_SIZE(&number, 4096, 1 << 30) },
		{ 't', "time", "TIME", "", OPT_TIME(&number, 1000) },
		{ 'c', "choice", "WORD", "", OPT_CHOICE(&choice, words) },
		{ 'a', "args", "LIST", "", OPT_STRINGS(&list) },
		{},
	};
	struct cli cli = { &(struct manual){ "fuzz", "", "", "" },
			   &(struct opt_group){ "", options }, 1 };

	assert(text);
	memcpy(text, data, size);
	for (char *word = text; word < text + size && argc + 1 < (int)ARRAY_SIZE(argv);
	     word += strlen(word) + 1)
		argv[argc++] = word;
	if (!cli_parse(&cli, argc, argv))
		args_parse(&list, &args);
	vec_free(&cli.operands);
	vec_free(&args);
	vec_free(&list);
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = text_of(data, size);
	struct filter filter;
	pids_t pids = {};
	struct arg arg;
	u64 number;

	parse_size(text, &number);
	parse_time(text, false, &number);
	parse_pids(text, &pids);
	vec_for_each(pid, &pids)
		assert(*pid > 0);
	if (!arg_parse(text, &arg))
		assert((arg.index < USDT_ARGS_MAX || arg.index == ARG_BY_NAME) &&
		       arg.length <= USDT_ARGS_MAX);
	if (!filter_parse(text, &arg, &filter))
		assert(memchr(filter.text.text, 0, GLOB_SIZE));
	try_pattern(text);
	try_command_line(data, size);
	try_escaping(data, size);
	vec_free(&pids);
	free(text);
	return 0;
}
