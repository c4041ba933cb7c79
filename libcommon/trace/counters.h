/* SPDX-License-Identifier: MIT */
/*
 * Performance counters of each traced thread, for a BPF program to read
 * (bpf/include/counters.bpf.h). They belong to the thread, so sleep, preemption and migration do
 * not disturb them.
 */
#pragma once

#include "bpf/include/readings.h"
#include "cli/options.h"
#include "trace/site.h"

struct counter_type {
	struct metric metric; /* under perf's name */
	u32 type;
	u32 config;
};

/* The -e option. */
extern const struct counter_type *chosen_counters[COUNTERS_MAX];
extern size_t counter_count;

/* Parses a list of names, and adds them to those chosen. */
int opt_counters(const struct opt *opt, const char *text);
void counters_print_help(void);

/* The index of a counter among those chosen, or -1. */
int counter_find(const char *name);

/* Adds the producer that opens the chosen counters for each traced thread. */
struct counters *counters_new(struct session *session);

/* For the prepare() of a producer that reads them: loads ours, and gives @object its maps. */
int counters_share(struct counters *counters, struct bpf_object *object);

/* Serves as its loaded(): fails if this machine cannot count one of those chosen. */
int counters_check(void *context);

/*
 * A program that reads counters cannot sleep, so it cannot fault pages in. Call this after
 * site_add() for @pick, to add a program that reads the same arguments just before it.
 */
int counters_prefault(struct counters *counters, struct binary *binary, const struct pick *pick);
