// SPDX-License-Identifier: MIT
/* A pool's size is not visible. It is taken to be the most calls that were ever open at once. */
#include "cause/callees.h"

#include "cause/nearby.h"
#include "net/channel.h"

#define CALLEES_MAX 1024
#define STATEMENTS_MAX 1024

static void remove_callee(struct callees *callees, struct callee *callee)
{
	array_for_each(route, callee->routes)
		intern_release(*route);
	map_remove(&callees->by_peer, callee);
}

struct callee *callee_of(struct callees *callees, const struct worker *worker, const char *peer)
{
	struct {
		struct worker_id worker;
		char peer[PEER_SIZE];
	} key = { worker->id };
	size_t len = strnlen(peer, PEER_SIZE);
	struct callee *callee;

	memcpy(key.peer, peer, len);
	if (callees->by_peer.len > CALLEES_MAX)
		remove_callee(callees, map_oldest(&callees->by_peer));
	callee = map_ensure(&callees->by_peer, &key, sizeof(key.worker) + len, sizeof(*callee));
	if (callee)
		map_touch(&callees->by_peer, callee);
	return callee;
}

void callee_open_call(struct callee *callee, u64 settled_at)
{
	if (++callee->calls_open > callee->most_calls_open ||
	    (callee->room_since && callee->room_since < settled_at))
		callee->had_room_at = settled_at;
	callee->most_calls_open = max(callee->most_calls_open, callee->calls_open);
	if (callee->calls_open == callee->most_calls_open)
		callee->room_since = 0;
}

void callee_close_call(struct callee *callee, u64 time)
{
	callee->calls_open -= callee->calls_open > 0;
	callee->room_since = callee->room_since ?: time;
}

bool callee_has_route(const struct callee *callee, const struct label *route)
{
	for (u32 i = 0; i < min(callee->route_count, (u32)CALLEE_ROUTES_MAX); i++) {
		if (callee->routes[i] == route)
			return true;
	}
	return false;
}

void callee_add_route(struct callee *callee, const struct label *route)
{
	const struct label **slot = &callee->routes[callee->route_count % CALLEE_ROUTES_MAX];

	if (callee_has_route(callee, route))
		return;
	intern_release(*slot);
	*slot = intern_hold(route);
	callee->route_count++;
}

static void remove_statement(struct callees *callees, bool *statement)
{
	intern_release(*(const struct label *const *)map_key(statement, NULL));
	map_remove(&callees->statements, statement);
}

bool callee_library_writes(struct callees *callees, struct callee *callee,
			   const struct label *statement, const struct entry *write)
{
	bool *known = map_find(&callees->statements, &statement, sizeof(void *));

	if (write && write->stack) {
		bool library_writes = !is_written_by_program(write->stack);

		if (!known && callees->statements.len >= STATEMENTS_MAX)
			remove_statement(callees, map_oldest(&callees->statements));
		if (!known) {
			known = map_add(&callees->statements, &statement, sizeof(void *),
					sizeof(*known));
			intern_hold(known ? statement : NULL);
			callee->library_writes = library_writes;
		}
		if (known)
			*known = library_writes;
	}
	if (!known)
		return callee->library_writes;
	map_touch(&callees->statements, known);
	return *known;
}

void callees_free(struct callees *callees)
{
	map_for_each(struct callee, callee, &callees->by_peer)
		remove_callee(callees, callee);
	map_for_each(bool, statement, &callees->statements)
		remove_statement(callees, statement);
	map_free(&callees->by_peer);
	map_free(&callees->statements);
}
