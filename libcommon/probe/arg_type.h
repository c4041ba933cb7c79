/* SPDX-License-Identifier: MIT */
/* Describes one argument of a probe: its name, its type, and how to reach its value. */
#pragma once

#include "util/base.h"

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
	/* If either is set, the value is a field of a struct. Size 0 means an inline string. */
	u8 field_size;
	u16 field_offset;
	u8 length_offset; /* if not 0, argument @length is a struct with the length here */
	u8 struct_size;	  /* if not 0, the least size that the struct's first field may give */
};
