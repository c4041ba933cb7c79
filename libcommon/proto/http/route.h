/* SPDX-License-Identifier: MIT */
/* Turns a URL into its route: the path, without the parts that vary from request to request. */
#pragma once

#include "proto/http/exchange.h"

/* The path in a request's target: no scheme, host, query or fragment. */
struct slice url_path(struct slice url);

/* Takes the next segment off @path, and copies the slash before it to @out unless that is NULL. */
struct slice path_next_segment(struct slice *path, struct buf *out);

/* Whether a query or a fragment follows the path. */
bool url_has_query(struct slice url);

/*
 * Appends the route of @url to @route: the first of @templates that its path matches, and then
 * returns true; or else the path, with ":id" for each segment that is an id, an e-mail
 * address or a credential. Parameters after a ";" are left out.
 *
 * In a template ":name", "{name}" and "*" match any one segment, and a final "**" all the rest.
 * A slash at the end of the path is ignored, unless another template matches with it.
 */
bool route_of(struct buf *route, struct slice url, const strings_t *templates);
