/* SPDX-License-Identifier: MIT */
/* cpuflame --route: the profile of one route's requests, from the engine of --why. */
#pragma once

#include "profile/profile.h"
#include "trace/session.h"

struct route;

/* @text is "[METHOD ]PATH", or a URL in place of the path. Fails if it is neither. */
int route_new(struct session *session, const char *text, struct route **result);

/* Such as "GET /orders/:id". */
const char *route_name(const struct route *route);

/* Adds the time of the requests to @profile, and cuts their stacks at @depth frames. */
void route_draw(struct route *route, struct profile *profile, size_t depth);

/* For check_found(), with the route as its context. After a run in which the route never came, it
 * fails and lists those that did.
 */
int route_check_came(void *context);
