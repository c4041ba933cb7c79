// SPDX-License-Identifier: MIT
/* Records, for each argument on the command line, whether any site has had it. */
#include "trace/arg_check.h"

#include <stdio.h>

struct user_arg {
	bool is_found;
	char missing[ARG_NAME_MAX], first_site[128]; /* for the message */
};

/* Writes the name of what the site lacks: the argument, or the one that holds its length. */
static bool find_missing(const struct site_args *args, const struct arg *arg,
			 char missing[ARG_NAME_MAX])
{
	struct arg resolved = *arg;

	if (!arg_resolve(&resolved, args->usdt) || resolved.index >= args->operands.count)
		return snprintf(missing, ARG_NAME_MAX, "%s", arg->name);
	if (resolved.length > args->operands.count)
		return snprintf(missing, ARG_NAME_MAX, "arg%d", resolved.length - 1);
	return false;
}

struct fetch fetch_of_user_arg(struct session *session, const struct site_args *args,
			       const struct arg *arg)
{
	struct user_arg *use = map_ensure(&session->user_args, &arg, sizeof(void *), sizeof(*use));

	if (use && !use->is_found)
		use->is_found = !find_missing(args, arg, use->missing);
	if (use && !*use->first_site)
		snprintf(use->first_site, sizeof(use->first_site), "%s:%s",
			 args->usdt ? args->usdt->provider : "",
			 args->usdt ? args->usdt->name : "");
	return fetch_of_arg(args, arg);
}

int user_args_check(const struct session *session)
{
	map_for_each(struct user_arg, use, &session->user_args) {
		if (use->is_found)
			continue;
		if (streq(use->first_site, ":"))
			return fail_usage(
				"a function has no %s in a register; give an earlier argument, or end.arg0 for its result",
				use->missing);
		return fail_usage("%s has no argument %s; see probelist --sites for those it has",
				  use->first_site, use->missing);
	}
	return 0;
}
