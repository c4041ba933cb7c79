// SPDX-License-Identifier: MIT
/* Prints completion scripts for bash and zsh, from the same tables as the parser. */
#include "cli/completion.h"

#include <stdio.h>

/* How each shell completes an option's value, by the name that help gives the value. */
static const struct completer {
	const char *meta, *bash, *zsh;
} completers[] = {
	{ "FILE", "-f", "_files" },
	{ "PATH", "-f", "_files" },
	{ "PID[,PID...]", "-W \"$(cd /proc && echo [0-9]*)\"", "_pids" },
	{ NULL, "-W ''", " " }, /* any other value is not completed */
};

static const struct completer *completer_for(const struct opt *opt)
{
	const struct completer *completer = completers;

	while (completer->meta && !streq(completer->meta, opt->meta))
		completer++;
	return completer;
}

static void print_choices(const struct opt *opt, const char *before, const char *after)
{
	for (const char *const *word = opt->choices; *word; word++)
		printf("%s%s", word == opt->choices ? before : " ", *word);
	printf("%s", after);
}

static void print_bash_case(const struct opt *opt)
{
	printf("\t--%s", opt->name);
	if (opt->letter)
		printf(" | -%c", opt->letter);
	if (opt->choices)
		print_choices(opt, ") from=(-W '", "') ;;\n");
	else
		printf(") from=(%s) ;;\n", completer_for(opt)->bash);
}

void completion_print_bash(const char *tool, const opts_t *opts)
{
	printf("# bash completion for %s\n_%s() {\n\tlocal from=(-f)\n\n\t[[ $2 != -* ]] || from=(-W '",
	       tool, tool);
	vec_for_each(opt, opts)
		printf(" --%s", (*opt)->name);
	printf("')\n\tcase $3 in\n\t--) from=(-c) ;;\n");
	vec_for_each(opt, opts) {
		if ((*opt)->meta)
			print_bash_case(*opt);
	}
	printf("\tesac\n\tmapfile -t COMPREPLY < <(compgen \"${from[@]}\" -- \"$2\")\n}\n");
	printf("complete -o filenames -F _%s %s\n", tool, tool);
}

static void print_zsh_spec(const struct opt *opt)
{
	if (opt->letter)
		printf("\t'*'{-%c,--%s}'[", opt->letter, opt->name);
	else
		printf("\t'*--%s[", opt->name);
	for (const char *at = opt->help; *at; at++)
		printf("%s%c", *at == '\'' ? "'\\'" : strchr("[]:\\", *at) ? "\\" : "", *at);
	putchar(']');
	if (opt->choices)
		print_choices(opt, ":value:(", ")");
	else if (opt->meta)
		printf(":value:%s", completer_for(opt)->zsh);
	printf("' \\\n");
}

void completion_print_zsh(const char *tool, const opts_t *opts)
{
	printf("#compdef %s\n_arguments -s -S \\\n", tool);
	vec_for_each(opt, opts)
		print_zsh_spec(*opt);
	printf("\t'*:file:_files'\n");
}
