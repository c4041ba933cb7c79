// SPDX-License-Identifier: MIT
/* Shell completions, from the same tables as the parser. */
#include <stdio.h>

#include "cli/table.h"

const char *const completion_shells[] = { "bash", "zsh", NULL };

typedef void print_fn(const struct opt *opt);

/* What an argument is completed from, by what help calls it. */
static const struct source_of_words {
	const char *meta, *bash, *zsh;
} sources[] = {
	{ "FILE", "-f", "_files" },
	{ "PATH", "-f", "_files" },
	{ "PID[,PID...]", "-W \"$(cd /proc && echo [0-9]*)\"", "_pids" },
};

static const struct source_of_words *source_for(const struct opt *opt)
{
	array_for_each(source, sources) {
		if (streq(source->meta, opt->meta))
			return source;
	}
	return NULL;
}

static void each_option(const struct cli *cli, print_fn *print)
{
	for (size_t i = 0; i <= cli->group_count; i++) {
		for (const struct opt *opt = i < cli->group_count ? cli->groups[i].opts :
								    basic_options;
		     opt && opt->name; opt++) {
			if (opt_is_offered(cli, opt))
				print(opt);
		}
	}
}

static void print_choices(const struct opt *opt)
{
	for (const char *const *word = opt->choices; *word; word++)
		printf("%s%s", word == opt->choices ? "" : " ", *word);
}

static void print_bash_case(const struct opt *opt)
{
	if (!opt->meta)
		return;
	printf("\t--%s", opt->name);
	if (opt->letter)
		printf(" | -%c", opt->letter);
	printf(") from=(%s", opt->choices    ? "-W '" :
			     source_for(opt) ? source_for(opt)->bash :
					       "-W ''");
	if (opt->choices)
		print_choices(opt);
	printf("%s) ;;\n", opt->choices ? "'" : "");
}

static void print_bash_word(const struct opt *opt)
{
	printf(" --%s", opt->name);
}

static void print_bash(const struct cli *cli)
{
	const char *name = cli->manual->name;

	printf("# bash completion for %s\n_%s() {\n\tlocal from=(-f)\n\n\t[[ $2 != -* ]] || from=(-W '",
	       name, name);
	each_option(cli, print_bash_word);
	printf("')\n\tcase $3 in\n\t--) from=(-c) ;;\n");
	each_option(cli, print_bash_case);
	printf("\tesac\n\tmapfile -t COMPREPLY < <(compgen \"${from[@]}\" -- \"$2\")\n}\n");
	printf("complete -o filenames -F _%s %s\n", name, name);
}

static void print_zsh_spec(const struct opt *opt)
{
	if (opt->letter)
		printf("\t'*'{-%c,--%s}'[", opt->letter, opt->name);
	else
		printf("\t'*--%s[", opt->name);
	for (const char *at = opt->help; *at; at++)
		printf("%s%c", *at == '\'' ? "'\\'" : strchr("[]:\\", *at) ? "\\" : "", *at);
	printf("]%s", opt->meta ? ":value:" : "");
	if (opt->choices) {
		putchar('(');
		print_choices(opt);
		putchar(')');
	} else if (opt->meta) {
		printf("%s", source_for(opt) ? source_for(opt)->zsh : " ");
	}
	printf("' \\\n");
}

void completion_print(const struct cli *cli, const char *shell)
{
	if (streq(shell, "bash")) {
		print_bash(cli);
		return;
	}
	printf("#compdef %s\n_arguments -s -S \\\n", cli->manual->name);
	each_option(cli, print_zsh_spec);
	printf("\t'*:file:_files'\n");
}
