/* SPDX-License-Identifier: MIT */
/*
 * Catches an argument that the user asked for and that no chosen site has. One that only some sites
 * lack is no mistake, since a wildcard can match many different probes: it is unknown at those.
 */
#pragma once

#include "trace/fetch.h"
#include "trace/session.h"

/* fetch_of_arg() for an argument from the command line. @arg must live as long as the session. */
struct fetch fetch_of_user_arg(struct session *session, const struct site_args *args,
			       const struct arg *arg);

/* Fails with a usage error if some argument has been missing at every site so far. */
int user_args_check(const struct session *session);
