/* SPDX-License-Identifier: MIT */
/*
 * *Traffic* is requests or queries: operations that one side of a connection asks and the other
 * answers. This describes a kind of traffic, and what the user wants to see of it.
 */
#pragma once

#include "report/metrics.h"
#include "report/operation.h"
#include "report/output.h"
#include "report/row.h"
#include "util/clock.h"

struct traffic_type {
	const char *noun, *nouns; /* "query", "queries" */

	/* With the role, a tally's key: method and route, or protocol and statement. */
	struct column group, name;

	enum role usual_role; /* a histogram's title leaves it out */
	bool ranks_by_time;   /* reports begin with the largest total time */
	struct {
		enum family duration, open, failed, parts;
	} families;
};

struct traffic_settings {
	struct roles roles;
	bool hist, top, gc, stack, why;
	bool has_other_rows; /* the tool prints events of its own, such as connections */
	const char *columns;
};

/* One operation, as it is counted. Only its group and name may point to what does not last. */
struct reading {
	enum role role;
	struct value group, name;
	bool is_final;	      /* if not, the name is a path, which may be folded with others */
	const char *failure;  /* the reason, or NULL */
	struct value latency; /* unknown unless it was complete */
	struct value queue;
	struct value gc;
	struct explanation *explanation; /* with --why, if it has a latency */
};

static inline const char *traffic_noun(const struct traffic_type *type, u64 count)
{
	return count == 1 ? type->noun : type->nouns;
}

static inline bool traffic_is_counted(const struct traffic_settings *settings)
{
	return settings->hist || settings->top || settings->why || output.metrics;
}

/* Whether any events are printed one by one. */
static inline bool traffic_prints_rows(const struct traffic_settings *settings)
{
	return !traffic_is_counted(settings) || settings->has_other_rows ||
	       output.slower != SLOWER_UNSET;
}
