/* SPDX-License-Identifier: MIT */
/*
 * Performance counters of each traced thread, for a BPF program to read
 * (bpf/include/counters.bpf.h). They belong to the thread, so sleep, preemption and migration do
 * not disturb them.
 */
#pragma once

#include "cli/options.h"
#include "trace/module.h"

struct counter_type {
	struct metric metric; /* under perf's name */
	u32 type;
	u32 config;
};

/* The source that opens them. A tool lists it, and it does nothing until some are chosen. */
extern struct source counters_source;

/* Parses a list of names, and adds them to those chosen. */
int opt_counters(const struct opt *opt, const char *text);
void counters_print_help(void);

size_t counters_count(void);
const struct counter_type *counter_at(size_t index);

/* The place of a counter among those chosen, or -1. */
int counter_find(const char *name);

/* Before @object is loaded: gives it the counters' maps. */
int counters_share(struct bpf_object *object);

/* After site_add() for @pick: has the pages of its arguments brought in before it runs. */
int counters_prepare_site(struct module *module, const struct pick *pick);
