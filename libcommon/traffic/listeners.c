// SPDX-License-Identifier: MIT
/* The kernel's counts of drops only grow, so this remembers how much of each has been reported. */
#include "traffic/listeners.h"

#include "report/output.h"
#include "report/row.h"
#include "util/clock.h"
#include "util/escape.h"

#define REPEAT_PERIOD (10 * NS_PER_SEC)

struct reported {
	u64 dropped;
	u64 time;
};

static const struct map *queues_of(const struct listeners *listeners)
{
	static const struct map none;

	return listeners->backlog ? &listeners->backlog->queues : &none;
}

static struct reported last_report(const struct listeners *listeners,
				   const struct listen_queue *queue)
{
	size_t size;
	const void *key = map_key(queue, &size);
	const struct reported *reported = map_find(&listeners->reported, key, size);

	return reported ? *reported : (struct reported){};
}

static void remember(struct listeners *listeners, const struct listen_queue *queue, u64 now)
{
	size_t size;
	const void *key = map_key(queue, &size);
	struct reported *reported =
		queue->dropped ? map_ensure(&listeners->reported, key, size, sizeof(*reported)) :
				 NULL;

	if (reported)
		*reported = (struct reported){ queue->dropped, now };
}

static bool has_new_drops(const struct listeners *listeners, const struct listen_queue *queue)
{
	return queue->dropped > last_report(listeners, queue).dropped;
}

static bool is_troubled(const struct listeners *listeners, const struct listen_queue *queue)
{
	return queue->waiting || has_new_drops(listeners, queue);
}

static void print_json(const struct listen_queue *queue, u64 now)
{
	static const struct column fields[] = { { "time" },    { "pid" },   { "address" },
						{ "waiting" }, { "limit" }, { "dropped" } };
	struct row_type type = ROW_TYPE("listener", fields, NULL);

	row_print(&type, (struct value[]){ value_time(now), value_uint(queue->pid),
					   value_text(queue->address), value_uint(queue->waiting),
					   value_uint(queue->limit), value_uint(queue->dropped) });
}

static void print_text(const struct listen_queue *queue)
{
	struct buf *out = output_buf();

	buf_puts(out, "listener ");
	escape_text(out, queue->address, strlen(queue->address));
	buf_printf(out, ": %u waiting to be accepted (limit %u)", queue->waiting, queue->limit);
	if (queue->dropped)
		buf_printf(out, ", %llu dropped so far", queue->dropped);
	buf_putc(out, '\n');
}

size_t listeners_count_troubled(const struct listeners *listeners)
{
	size_t count = 0;

	map_for_each(struct listen_queue, queue, queues_of(listeners))
		count += is_troubled(listeners, queue);
	return count;
}

void listeners_print_troubled(struct listeners *listeners, u64 now, size_t limit)
{
	size_t count = 0;

	map_for_each(struct listen_queue, queue, queues_of(listeners)) {
		if (!is_troubled(listeners, queue) || count++ >= limit)
			continue;
		if (output.json)
			print_json(queue, now);
		else
			print_text(queue);
		remember(listeners, queue, now);
	}
}

void listeners_report_drops(struct listeners *listeners, u64 now, bool is_last)
{
	map_for_each(struct listen_queue, queue, queues_of(listeners)) {
		u64 reported_at = last_report(listeners, queue).time;

		if (!has_new_drops(listeners, queue) ||
		    (!is_last && reported_at && now < reported_at + REPEAT_PERIOD))
			continue;
		if (output.json)
			print_json(queue, now);
		else
			log_warn(
				"the listener on %s has dropped %llu packet%s so far, so clients wait longer than any latency shows; accept faster, or raise its backlog of %u",
				queue->address, queue->dropped, plural(queue->dropped),
				queue->limit);
		remember(listeners, queue, now);
	}
}

void listeners_free(struct listeners *listeners)
{
	map_free(&listeners->reported);
}
