/* SPDX-License-Identifier: MIT */
/* Typed option tables. One row gives an option's parsing, its range check and its help. */
#pragma once

#include "util/vec.h"

/* What a tool can do. A shared option is offered only by tools with the abilities it needs. */
enum ability {
	CAN_PRINT_EVENTS = 1 << 0,
	CAN_TIME_EVENTS = 1 << 1,
	CAN_READ_STRINGS = 1 << 2,
	CAN_REPORT_INTERVALS = 1 << 3,
	CAN_WRITE_ROWS = 1 << 4,
	CAN_ATTACH_PROBES = 1 << 5,
	CAN_BUFFER_EVENTS = 1 << 6, /* implied by printing them */
};

struct opt {
	char letter; /* or 0 */
	const char *name;
	const char *meta; /* what help calls the argument; NULL if there is none */
	const char *help;
	/* Stores @text through @opt->value. A failure's reason need not name the option. */
	int (*parse)(const struct opt *opt, const char *text);
	void *value;
	u64 min, max;
	const char *const *choices;
	unsigned int needs; /* enum ability */
};

int opt_flag(const struct opt *opt, const char *text);
int opt_string(const struct opt *opt, const char *text);
int opt_strings(const struct opt *opt, const char *text);
int opt_list(const struct opt *opt, const char *text);
int opt_uint(const struct opt *opt, const char *text);
int opt_size(const struct opt *opt, const char *text);
int opt_time(const struct opt *opt, const char *text);
int opt_choice(const struct opt *opt, const char *text);

/* A row is { 'x', "name", "META", "help", OPT_KIND(&variable) }. The macro checks the type. */
#define OPT_AS(parser, type, pointer) \
	.parse = (parser), .value = _Generic(pointer, type * : (pointer))
#define OPT_FLAG(pointer) OPT_AS(opt_flag, bool, pointer)
#define OPT_STRING(pointer) OPT_AS(opt_string, const char *, pointer)
/* May be repeated; OPT_LIST also splits at commas. */
#define OPT_STRINGS(pointer) OPT_AS(opt_strings, strings_t, pointer)
#define OPT_LIST(pointer) OPT_AS(opt_list, strings_t, pointer)
#define OPT_UINT(pointer, low, high) OPT_AS(opt_uint, u64, pointer), .min = (low), .max = (high)
#define OPT_SIZE(pointer, low, high) OPT_AS(opt_size, u64, pointer), .min = (low), .max = (high)
#define OPT_TIME(pointer, low) OPT_AS(opt_time, u64, pointer), .min = (low)
/* Stores the index of the word in @words, which ends with NULL. */
#define OPT_CHOICE(pointer, words) OPT_AS(opt_choice, int, pointer), .choices = (words)

struct opt_group {
	const char *title;	/* NULL continues the previous group */
	const struct opt *opts; /* ends with an empty row; may be NULL */
};

struct manual {
	const char *name;
	const char *purpose;
	const char *usage;	  /* lines, each without the tool's name */
	const char *examples;	  /* lines; the first is also the hint when no target is given */
	void (*print_more)(void); /* optional; prints before the examples */
};

struct cli {
	const struct manual *manual;
	const struct opt_group *groups;
	size_t group_count;
	unsigned int abilities;

	strings_t operands;
	char **command; /* what follows `--`, or NULL */
};

typedef VEC(const struct opt *) opts_t;

static inline bool opt_is_offered(const struct cli *cli, const struct opt *opt)
{
	return (opt->needs & cli->abilities) == opt->needs;
}
