/* SPDX-License-Identifier: MIT-0 */
/*
 * Named spans, for spanlat.
 *
 *	PK_SPAN("parse");	until the end of the scope
 *
 *	struct pk_span span = pk_span_begin(name, length);
 *	...			on any thread, across any await
 *	pk_span_end(&span);
 *
 * The program times the span itself, so a tracer needs only the probe at its end, whose cost is
 * not in the duration. A span that began before the tracer attached is not reported.
 */
#ifndef PROBEKIT_SPAN_H
#define PROBEKIT_SPAN_H

#include "internal/direct.h"

/* A span in progress. It may be copied and stored, but end only one copy. */
struct pk_span {
	uint64_t start; /* 0 if it is not traced */
	uint64_t id;
	const char *name;
	uint64_t length;
};

/* These two take no pointer to the span, so that an untraced span can stay in registers. */
PK_I_TRACED uint64_t pk_i_span_begin(const char *name, uint64_t length)
{
	/* Direct mode needs no ids, so avoid contention on their counter. */
	uint64_t id = pk_i_has_probes_armed() ? pk_i_next_id() : 0;

	PK_I_FIRE(PK_I_SPANS, probekit, span__begin, id, name, length);
	return id;
}

PK_I_TRACED void pk_i_span_end(uint64_t start, uint64_t id, const char *name, uint64_t length)
{
	uint64_t duration = pk_i_now() - start;

	pk_i_count_span(name, length, duration);
	PK_I_FIRE(PK_I_SPANS, probekit, span__end, id, name, length, duration);
}

/* @name need not be NUL-terminated. It must stay valid until the span ends. */
static inline struct pk_span pk_span_begin(const char *name, size_t length)
{
	struct pk_span span = { 0, 0, name, length };

	if (PK_I_IS_RAISED(PK_I_SPANS)) {
		span.id = pk_i_span_begin(name, length);
		span.start = pk_i_now();
	}
	return span;
}

/* Does nothing to a span that has ended already. */
static inline void pk_span_end(struct pk_span *span)
{
	if (PK_I_ACTIVE && span->start) {
		pk_i_span_end(span->start, span->id, span->name, span->length);
		span->start = 0;
	}
}

/* Nonzero while spans are traced. A language binding can test it without calling into C. */
static inline const volatile uint16_t *pk_span_semaphore(void)
{
	return PK_I_SEMAPHORE_AT(PK_I_SPANS);
}

#if PK_I_ACTIVE
#define PK_SPAN(literal) PK_I_SCOPED_SPAN("" literal, __COUNTER__)
#define PK_I_SCOPED_SPAN(literal, number) PK_I_NUMBERED_SPAN(literal, number)
#define PK_I_NUMBERED_SPAN(literal, number)                                               \
	struct pk_span pk_i_span_##number __attribute__((cleanup(pk_span_end), unused)) = \
		pk_span_begin(literal, sizeof(literal) - 1)
#else
#define PK_SPAN(literal) (void)sizeof("" literal)
#endif

#endif
