// SPDX-License-Identifier: MIT
#include "report/totals.h"

#include "report/format.h"
#include "report/output.h"
#include "report/row.h"

struct totals totals;

static const struct column columns[] = {
	{ "duration_ns" }, { "events" },    { "lost" }, { "unpaired" },
	{ "evicted" },	   { "truncated" }, { "late" },
};

static void print_line(const struct value *values)
{
	struct buf line = {};

	buf_printf(&line, "%llu event%s in ", values[1].number, plural(values[1].number));
	format_duration(&line, (double)values[0].number);
	for (size_t i = 2; i < ARRAY_SIZE(columns); i++) {
		if (values[i].number)
			buf_printf(&line, ", %llu %s", values[i].number, columns[i].name);
	}
	log_line("%s", buf_str(&line));
	buf_free(&line);
}

void totals_print(u64 duration)
{
	static struct row_type summary = ROW_TYPE("summary", columns, NULL);
	u64 unprinted = min(totals.unprinted, totals.events);
	const struct value values[] = {
		value_duration(duration),
		value_uint(totals.events - unprinted),
		value_uint(totals.lost + unprinted),
		value_uint(totals.unpaired),
		value_uint(totals.evicted),
		value_uint(totals.truncated),
		value_uint(totals.late),
	};

	if (output.json)
		row_print(&summary, values);
	else
		print_line(values);
}
