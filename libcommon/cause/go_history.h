/* SPDX-License-Identifier: MIT */
/*
 * Keeps the history of goroutines, from probes in Go's scheduler: which one each thread runs, and
 * when and why each was not running.
 *
 * A goroutine is known by the address of its runtime.g. Go reuses those, so a server that starts
 * a goroutine for each request has no more workers than it has goroutines at its peak.
 */
#pragma once

#include "bpf/sched/switches.h"
#include "cause/history.h"
#include "report/operation.h"
#include "trace/session.h"

void go_history_follow(struct session *session, struct history *history);

/* Adds an absence of the thread that runs @goroutine. @size is that of the record. */
void go_history_add_off_cpu(struct history *history, struct worker *goroutine,
			    const struct off_cpu *off, size_t size, u64 woken_at);

/* Corrects the kind and part of a new @snapshot by what Go's scheduler has said of that moment. */
void go_history_correct(const struct worker *goroutine, struct entry *snapshot);

/* Notes which goroutine read the end of the answer to @call, also as the last of its @trail. */
void go_history_note_answer(struct history *history, struct entry call, struct trail *trail,
			    const struct origin *read);
