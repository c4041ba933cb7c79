/* SPDX-License-Identifier: MIT */
/* A probe's argument as a user or a table of known probes names it:
 * [start.|end.]argN[:TYPE[:argM]]. */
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

/* Appends a list in which argN may be left out; it is then the one after the last. */
int args_parse(const strings_t *texts, args_t *args);

/*
 * Completes @arg for one probe from what is known of its provider. Returns false, for an
 * argument that is then unknown, if the probe has none of that name.
 */
bool arg_resolve(struct arg *arg, const struct usdt *usdt);
