// SPDX-License-Identifier: MIT
/*
 * A start probe fires before the response is sent. The SDK's end probe may fire after it, and
 * having its site does not mean that a program uses it, in that role or at all. So the bytes'
 * account waits a little for the probe's, which knows the route; and in case the probe is later
 * still, what was reported is remembered.
 */
#include "coverage.h"

#include "probes.h"
#include "report/totals.h"
#include "route.h"
#include "run/tool.h"
#include "util/clock.h"

#define WAIT (250 * NS_PER_MS)
#define HELD_MAX 4096
#define TOLD_MAX 4096

struct coverage {
	u64 last_hit[2];  /* by role */
	u64 announced[2]; /* open requests whose start was reported from their bytes */
};

struct held {
	struct channel channel;
	struct exchange *exchange;
};

/* Requests of one process, role, method and path that were reported after their wait. */
struct told {
	u64 count;
	u64 last_end;
};

static struct map coverages; /* by PID */
static struct map helds;     /* by serial number */
static struct map tolds;
static struct buf key;

static struct coverage *find_coverage(u32 pid)
{
	return map_find(&coverages, &pid, sizeof(pid));
}

static struct coverage *ensure_coverage(u32 pid)
{
	return map_ensure(&coverages, &pid, sizeof(pid), sizeof(struct coverage));
}

static bool has_site(const struct exchange *exchange, u32 tag)
{
	return process_has_site((pid_t)exchange->origin.pid, &probes_source, tag);
}

static bool may_hit(const struct exchange *exchange)
{
	return has_site(exchange, exchange->role) || has_site(exchange, TAG_EITHER_ROLE);
}

static bool is_covered(const struct exchange *exchange)
{
	const struct coverage *coverage = find_coverage(exchange->origin.pid);
	u64 last = coverage ? coverage->last_hit[exchange->role] : 0;

	/* A process may have gone on to run a program without probes. */
	return last && (exchange->start <= last || may_hit(exchange));
}

void coverage_note_hit(const struct origin *origin, enum http_role role)
{
	struct coverage *coverage = ensure_coverage(origin->pid);

	if (coverage)
		coverage->last_hit[role] = origin->time;
}

bool coverage_has_start(const struct exchange *exchange)
{
	struct coverage *coverage;

	if (is_covered(exchange))
		return true;
	coverage = may_hit(exchange) ? ensure_coverage(exchange->origin.pid) : NULL;
	if (coverage)
		coverage->announced[exchange->role]++;
	return false;
}

bool coverage_take_start(const struct exchange *exchange)
{
	struct coverage *coverage = find_coverage(exchange->origin.pid);

	if (!coverage || !coverage->announced[exchange->role])
		return false;
	coverage->announced[exchange->role]--;
	return true;
}

bool coverage_has_end(const struct exchange *exchange)
{
	if (is_covered(exchange))
		return true;
	coverage_take_start(exchange);
	return false;
}

static void make_key(const struct exchange *exchange)
{
	struct slice path = url_path(slice_of(&exchange->url));

	key.len = 0;
	buf_add(&key, &exchange->origin.pid, sizeof(exchange->origin.pid));
	buf_add(&key, &exchange->role, sizeof(exchange->role));
	buf_add(&key, exchange->method, sizeof(exchange->method));
	buf_add(&key, path.data, path.len);
}

static void remember(const struct exchange *exchange)
{
	struct told *told;

	make_key(exchange);
	told = map_ensure(&tolds, key.data, key.len, sizeof(*told));
	if (!told)
		return;
	*told = (struct told){ told->count + 1, exchange->end };
	map_touch(&tolds, told);
	if (tolds.len > TOLD_MAX)
		map_remove(&tolds, map_oldest(&tolds));
}

bool coverage_take_end(const struct exchange *exchange)
{
	struct told *told;

	make_key(exchange);
	told = map_find(&tolds, key.data, key.len);
	if (!told || exchange->start > told->last_end)
		return false;
	if (!--told->count)
		map_remove(&tolds, told);
	return true;
}

static void release(struct held *held)
{
	if (!is_covered(held->exchange)) {
		remember(held->exchange);
		requests_add(&held->channel, held->exchange);
	}
	exchange_free(held->exchange);
	map_remove(&helds, held);
}

void coverage_offer(const struct channel *channel, const struct exchange *exchange)
{
	static u64 serial;
	struct exchange *copy;
	struct held *held;

	if (!has_site(exchange, TAG_EITHER_ROLE)) {
		requests_add(channel, exchange);
		return;
	}
	serial++;
	copy = exchange_copy(exchange);
	held = copy ? map_add(&helds, &serial, sizeof(serial), sizeof(*held)) : NULL;
	if (!held) {
		exchange_free(copy);
		totals.lost++;
		return;
	}
	*held = (struct held){ *channel, copy };
	if (helds.len > HELD_MAX)
		release(map_oldest(&helds));
}

int coverage_tick(u64 horizon)
{
	struct held *held;

	while ((held = map_oldest(&helds)) && held->exchange->end + WAIT <= horizon)
		release(held);
	return 0;
}

bool coverage_forget(pid_t pid)
{
	struct coverage *coverage = find_coverage(pid);

	map_for_each(struct held, held, &helds) {
		if (held->exchange->origin.pid == (u32)pid)
			release(held);
	}
	if (!coverage)
		return false;
	map_remove(&coverages, coverage);
	return true;
}

void coverage_free(void)
{
	map_free(&coverages);
	map_free(&helds);
	map_free(&tolds);
	buf_free(&key);
}
