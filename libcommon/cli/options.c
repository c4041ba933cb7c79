// SPDX-License-Identifier: MIT
/* The command-line parser, over getopt_long(), and the options that every tool has. */
#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "cli/completion.h"
#include "cli/help.h"
#include "util/buf.h"
#include "util/nearest.h"

/* getopt_long() returns this plus the index of a long option, or else a short option's letter. */
#define FIRST_LONG_CODE 256

static const char *const shells[] = { "bash", "zsh", NULL };
static bool want_help, want_version;
static int shell = -1;

static const struct opt basic_options[] = {
	{ 'v', "verbose", NULL, "Say what is attached, and how", OPT_FLAG(&log_verbose) },
	{ 'h', "help", NULL, "Show this help", OPT_FLAG(&want_help) },
	{ 'V', "version", NULL, "Show the version", OPT_FLAG(&want_version) },
	{ 0, "completions", "bash|zsh", "Print completions for that shell",
	  OPT_CHOICE(&shell, shells) },
	{},
};

static int collect(const struct cli *cli, const struct opt *table, opts_t *opts)
{
	for (const struct opt *opt = table; opt && opt->name; opt++) {
		if (opt_is_offered(cli, opt) && vec_push(opts, opt))
			return -ENOMEM;
	}
	return 0;
}

static const struct opt *find_code(const opts_t *opts, int code)
{
	if (code >= FIRST_LONG_CODE)
		return opts->items[code - FIRST_LONG_CODE];
	vec_for_each(opt, opts) {
		if (code && (*opt)->letter == code)
			return *opt;
	}
	return NULL;
}

static int refuse_long(const struct cli *cli, const opts_t *opts, const char *word)
{
	char name[64];
	struct nearest nearest = { .wanted = name };

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
	vec_for_each(opt, opts) {
		if (streq((*opt)->name, name))
			return fail_usage("--%s takes no value; leave it out", name);
		nearest_offer(&nearest, (*opt)->name, (*opt)->name);
	}
	if (nearest_is_close(&nearest))
		return fail_usage("unknown option --%s; did you mean --%s?", name,
				  nearest.best[0].label);
	return fail_usage("unknown option --%s; see %s --help", name, cli->manual->name);
}

/* getopt_long() takes abbreviations, and a script that used one would break on a new option. */
static bool is_spelled_out(const struct opt *opt, const char *word)
{
	return strcspn(word + 2, "=") == strlen(opt->name);
}

static int take_option(struct cli *cli, const opts_t *opts, int code, const char *word)
{
	const struct opt *opt = find_code(opts, code == ':' ? optopt : code);
	int err;

	if (code == 1)
		return vec_push(&cli->operands, optarg);
	if (starts_with(word, "--") && (!opt || !is_spelled_out(opt, word)))
		return refuse_long(cli, opts, word);
	if (!opt)
		return fail_usage("unknown option -%c; see %s --help", optopt, cli->manual->name);
	if (code == ':')
		return fail_usage("--%s needs a value; give it as --%s %s", opt->name, opt->name,
				  opt->meta);
	err = opt->parse(opt, optarg);
	return err ? fail(-err, "--%s: %s", opt->name, log_reason()) : 0;
}

static int parse_options(struct cli *cli, const opts_t *opts, int argc, char **argv)
{
	struct option *longs = calloc(opts->len + 1, sizeof(*longs));
	struct buf shorts = {};
	int err = longs ? 0 : fail_memory();

	buf_puts(&shorts, "-:"); /* operands stay in order, and the messages are ours */
	for (size_t i = 0; !err && i < opts->len; i++) {
		const struct opt *opt = opts->items[i];

		longs[i] = (struct option){ opt->name, opt->meta ? required_argument : no_argument,
					    NULL, FIRST_LONG_CODE + (int)i };
		if (opt->letter)
			buf_printf(&shorts, "%c%s", opt->letter, opt->meta ? ":" : "");
	}
	for (optind = 0; !err;) {
		const char *word = argv[optind ?: 1];
		int code = getopt_long(argc, argv, buf_str(&shorts), longs, NULL);

		if (code == -1)
			break;
		err = take_option(cli, opts, code, word);
	}
	buf_free(&shorts);
	free(longs);
	return err;
}

/* Returns how many arguments come before `--`. */
static int split_command(struct cli *cli, int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (streq(argv[i], "--")) {
			cli->command = argv + i + 1;
			return i;
		}
	}
	return argc;
}

/* Answers -h, -V or --completions. */
static int print_information(const struct cli *cli, const opts_t *opts)
{
	if (want_help)
		help_print(cli, basic_options);
	else if (shell >= 0)
		(shell ? completion_print_zsh : completion_print_bash)(cli->manual->name, opts);
	else
		printf("%s (probekit) %s\n", cli->manual->name, PROBEKIT_VERSION);
	if (fflush(stdout) || ferror(stdout))
		return fail(errno, "cannot write to stdout: %m; send it elsewhere");
	return 1;
}

int cli_parse(struct cli *cli, int argc, char **argv)
{
	opts_t opts = {};
	int err = 0;

	for (size_t i = 0; !err && i < cli->group_count; i++)
		err = collect(cli, cli->groups[i].opts, &opts);
	err = err ?: collect(cli, basic_options, &opts);
	err = err ?: parse_options(cli, &opts, split_command(cli, argc, argv), argv);
	if (!err && (want_help || want_version || shell >= 0))
		err = print_information(cli, &opts);
	else if (!err && cli->command && !cli->command[0])
		err = fail_usage("nothing follows --; give the command to start");
	vec_free(&opts);
	return err;
}
