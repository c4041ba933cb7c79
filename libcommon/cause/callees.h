/* SPDX-License-Identifier: MIT */
/*
 * What has been learned of the services that an event loop calls, to tell which job made a call. A
 * *callee* is one peer of one worker, with all of the connections to it: usually a pool.
 */
#pragma once

#include "cause/history.h"

#define CALLEE_ROUTES_MAX 32

struct callee {
	u32 calls_open, most_calls_open;
	u64 room_since;	 /* from then on, fewer calls were open than the most; 0 if they are not */
	u64 had_room_at; /* a job that has waited since before then is not waiting for this pool */
	bool is_pipelined;
	bool library_writes; /* of its newest statement, and taken to hold for any unknown one */
	u32 route_count;
	const struct label *routes[CALLEE_ROUTES_MAX]; /* the latest that are known to call it */
};

/* All zeroes is an empty one. Both maps forget their least recently used entries. */
struct callees {
	struct map by_peer;
	struct map statements; /* by label: whether a library writes it */
};

/* Adds it if need be. NULL when memory runs out. Valid until the next call. */
struct callee *callee_of(struct callees *callees, const struct worker *worker, const char *peer);

/* At @settled_at, the loop last had nothing left to do with the answers that it had read. */
void callee_open_call(struct callee *callee, u64 settled_at);
void callee_close_call(struct callee *callee, u64 time);

void callee_add_route(struct callee *callee, const struct label *route);
bool callee_has_route(const struct callee *callee, const struct label *route);

/*
 * Whether a library writes @statement by itself, with no frame of the program on the stack. Pools
 * do so for a query that borrows a connection for itself, and to reset one that was given back.
 * Either way, the connection is free for another job afterwards. @write may be NULL.
 */
bool callee_library_writes(struct callees *callees, struct callee *callee,
			   const struct label *statement, const struct entry *write);

void callees_free(struct callees *callees);
