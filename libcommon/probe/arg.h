/* SPDX-License-Identifier: MIT */
/* How users name a probe's argument: [start.|end.]argN[:TYPE[:argM]], or a known name for argN. */
#pragma once

#include "cli/options.h"
#include "probe/arg_type.h"
#include "probe/usdt.h"

typedef VEC(struct arg) args_t;

static inline bool arg_is_given(const struct arg *arg)
{
	return arg->name[0];
}

int arg_parse(const char *text, struct arg *arg);

int opt_arg(const struct opt *opt, const char *text);
#define OPT_ARG(pointer) OPT_AS(opt_arg, struct arg, pointer)

/* Appends a list in which argN may be left out; it is then the one after the previous. */
int args_parse(const strings_t *texts, args_t *args);

/*
 * Completes @arg for one probe from what is known of its provider. Returns false if @arg was given
 * by name and this probe has no argument of that name.
 */
bool arg_resolve(struct arg *arg, const struct usdt *usdt);
