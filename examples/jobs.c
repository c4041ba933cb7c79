// SPDX-License-Identifier: MIT
/*
 * A job runner with both kinds of span that spanlat times: named ones, with the probes that Rust's
 * tracing-perfspan emits, and a plain pair of probes. Every twentieth job is a large one.
 *
 *	jobs [COUNT]	runs COUNT jobs, or goes on until it is stopped
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SMALL_JOB 5000
#define LARGE_JOB 20000

struct span {
	long id;
	const char *name;
};

static int numbers[LARGE_JOB];

static __attribute__((noinline)) struct span span_enter(const char *name)
{
	static long last_id;
	struct span span = { ++last_id, name };

	DTRACE_PROBE3(perfspan, enter, span.id, strlen(name), name);
	return span;
}

static __attribute__((noinline)) void span_exit(struct span span)
{
	DTRACE_PROBE3(perfspan, exit, span.id, strlen(span.name), span.name);
}

static void load(size_t count)
{
	struct span span = span_enter("load");

	for (size_t i = 0; i < count; i++)
		numbers[i] = rand();
	span_exit(span);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void sort(size_t count)
{
	struct span span = span_enter("sort");

	qsort(numbers, count, sizeof(*numbers), compare);
	span_exit(span);
}

/* Stands for a write to a slow device. */
static __attribute__((noinline)) void commit(size_t count)
{
	DTRACE_PROBE1(jobs, commit__start, count);
	usleep(1000);
	DTRACE_PROBE(jobs, commit__done);
}

int main(int argc, char **argv)
{
	char *end = "";
	long jobs = argc > 1 ? strtol(argv[1], &end, 10) : 0;

	if (*end || jobs < 0) {
		fprintf(stderr, "usage: %s [COUNT]\n", argv[0]);
		return 2;
	}
	for (long job = 1; !jobs || job <= jobs; job++) {
		size_t count = job % 20 ? SMALL_JOB : LARGE_JOB;
		struct span span = span_enter("job");

		load(count);
		sort(count);
		commit(count);
		span_exit(span);
	}
	return 0;
}
