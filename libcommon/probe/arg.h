/* SPDX-License-Identifier: MIT */
/* A probe's argument as a user or a table of known probes names it:
 * [start.|end.]argN[:TYPE[:argM]]. */
#pragma once

#include "cli/options.h"
#include "probe/usdt.h"

#define ARG_NAME_MAX 24

enum arg_type {
	ARG_AS_NOTED, /* the type that the provider is known to use, or else the note's */
	ARG_INT,
	ARG_UINT,
	ARG_HEX,
	ARG_FLOAT,
	ARG_STR,
};

enum arg_end {
	ARG_EITHER_END,
	ARG_AT_START,
	ARG_AT_END,
};

#define ARG_BY_NAME 0xff

struct arg {
	char name[ARG_NAME_MAX]; /* "arg3", or the name that a known provider gives it */
	u8 index;		 /* or ARG_BY_NAME, until arg_resolve() */
	u8 type;		 /* enum arg_type */
	u8 end;			 /* enum arg_end */
	u8 length; /* 1 + the index of the argument with a string's length; 0 if it ends in NUL */
	/* With either, the argument points to a struct. A field of no size is a string in it. */
	u8 field_size;
	u16 field_offset;
	u8 length_offset; /* if not 0, @length names a struct, which has the length here */
	u8 struct_size;	  /* if not 0, the struct begins with its size, and needs this much */
};

typedef VEC(struct arg) args_t;

static inline bool arg_is_given(const struct arg *arg)
{
	return arg->name[0];
}

int arg_parse(const char *text, struct arg *arg);

int opt_arg(const struct opt *opt, const char *text);
#define OPT_ARG(pointer) OPT_AS(opt_arg, struct arg, pointer)

/* Appends a list in which argN may be left out; it is then the one after the last. */
int args_parse(const strings_t *texts, args_t *args);

/*
 * Completes @arg for one probe from what is known of its provider. Returns false, for an
 * argument that is then unknown, if the probe has none of that name.
 */
bool arg_resolve(struct arg *arg, const struct usdt *usdt);
