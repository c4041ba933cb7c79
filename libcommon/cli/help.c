// SPDX-License-Identifier: MIT
/* Prints a tool's help from its manual and option tables. */
#include "cli/help.h"

#include <stdio.h>

#define HELP_COLUMN 28
#define PAGE_WIDTH 80

/* Prints @text from HELP_COLUMN on, given that the cursor is at @column. */
static void print_wrapped(const char *text, int column)
{
	while (*text) {
		int len = (int)strcspn(text, " ");

		if (column + 1 + len > PAGE_WIDTH && column > HELP_COLUMN) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", max(HELP_COLUMN - column, 1), "", len, text);
		text += len + strspn(text + len, " ");
	}
	putchar('\n');
}

static void print_options(const struct cli *cli, const struct opt *table)
{
	for (const struct opt *opt = table; opt && opt->name; opt++) {
		int column;

		if (!opt_is_offered(cli, opt))
			continue;
		column = opt->letter ? printf("  -%c, ", opt->letter) : printf("      ");
		column += printf("--%s%s%s", opt->name, opt->meta ? " " : "", opt->meta ?: "");
		if (column > HELP_COLUMN - 2) {
			putchar('\n');
			column = 0;
		}
		print_wrapped(opt->help, column);
	}
}

static void print_lines(const char *title, const char *name, const char *lines)
{
	printf("\n%s:\n", title);
	while (*lines) {
		int len = (int)strcspn(lines, "\n");

		printf("  %s%s%.*s\n", name, *name ? " " : "", len, lines);
		lines += len + (lines[len] == '\n');
	}
}

void help_print(const struct cli *cli, const struct opt *basic_options)
{
	const struct manual *manual = cli->manual;

	printf("%s: %s\n", manual->name, manual->purpose);
	print_lines("Usage", manual->name, manual->usage);
	for (size_t i = 0; i < cli->group_count; i++) {
		if (cli->groups[i].title && cli->groups[i].opts)
			printf("\n%s:\n", cli->groups[i].title);
		print_options(cli, cli->groups[i].opts);
	}
	print_options(cli, basic_options);
	if (manual->print_more)
		manual->print_more();
	print_lines("Examples", "", manual->examples);
	printf("\nSee %s(8) and probekit(7).\n", manual->name);
}
