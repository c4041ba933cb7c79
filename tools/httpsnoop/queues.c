// SPDX-License-Identifier: MIT
/* The kernel's counts of drops only grow, so this remembers how much of each has been reported. */
#include "queues.h"

#include "report/output.h"
#include "report/row.h"
#include "util/clock.h"
#include "util/escape.h"

#define REPEAT_PERIOD (10 * NS_PER_SEC)

struct reported {
	u64 dropped;
	u64 time;
};

static const struct map *listeners_of(const struct queues *queues)
{
	static const struct map none;

	return queues->backlog ? &queues->backlog->queues : &none;
}

static struct reported last_report(const struct queues *queues, const struct listen_queue *queue)
{
	size_t size;
	const void *key = map_key(queue, &size);
	const struct reported *reported = map_find(&queues->reported, key, size);

	return reported ? *reported : (struct reported){};
}

static void remember(struct queues *queues, const struct listen_queue *queue, u64 now)
{
	size_t size;
	const void *key = map_key(queue, &size);
	struct reported *reported =
		queue->dropped ? map_ensure(&queues->reported, key, size, sizeof(*reported)) : NULL;

	if (reported)
		*reported = (struct reported){ queue->dropped, now };
}

static bool has_new_drops(const struct queues *queues, const struct listen_queue *queue)
{
	return queue->dropped > last_report(queues, queue).dropped;
}

static bool is_troubled(const struct queues *queues, const struct listen_queue *queue)
{
	return queue->waiting || has_new_drops(queues, queue);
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

size_t queues_count_troubled(const struct queues *queues)
{
	size_t count = 0;

	map_for_each(struct listen_queue, queue, listeners_of(queues))
		count += is_troubled(queues, queue);
	return count;
}

void queues_print_troubled(struct queues *queues, u64 now, size_t limit)
{
	size_t count = 0;

	map_for_each(struct listen_queue, queue, listeners_of(queues)) {
		if (!is_troubled(queues, queue) || count++ >= limit)
			continue;
		if (output.json)
			print_json(queue, now);
		else
			print_text(queue);
		remember(queues, queue, now);
	}
}

void queues_report_drops(struct queues *queues, u64 now, bool is_last)
{
	map_for_each(struct listen_queue, queue, listeners_of(queues)) {
		u64 reported_at = last_report(queues, queue).time;

		if (!has_new_drops(queues, queue) ||
		    (!is_last && reported_at && now < reported_at + REPEAT_PERIOD))
			continue;
		if (output.json)
			print_json(queue, now);
		else
			log_warn(
				"the listener on %s has dropped %llu packet%s so far, so clients wait longer than any latency shows; accept faster, or raise its backlog of %u",
				queue->address, queue->dropped, plural(queue->dropped),
				queue->limit);
		remember(queues, queue, now);
	}
}

void queues_free(struct queues *queues)
{
	map_free(&queues->reported);
}
