/* SPDX-License-Identifier: MIT */
/* What one run has in the kernel whatever it traces: the maps that its programs share. */
#pragma once

#include <bpf/libbpf.h>

#include "cli/options.h"
#include "bpf/include/shared.h"

#define STRSIZE_MAX 32768

struct trace_settings {
	u64 strsize;
	u64 buffer_size; /* 0 until the user or the tool chooses */
};

extern struct trace_settings trace_settings;
extern const struct opt trace_options[];

/* Programs ignore what they see until session_set_live(). */
int session_open(void);
void session_close(void);
void session_set_live(bool live);

/* Has @object use the session's maps, and fills in the part of @env that is the same for all. */
int session_share(struct bpf_object *object, struct env *env);

/* NULL while no session is open. */
volatile struct state *session_state(void);

/* Adds what the kernel's counters have gained since the last call to the totals. */
void session_update_totals(void);

int session_events_fd(void);
int session_changes_fd(void);

int session_add_site(u32 id, const struct site_spec *spec);
void session_remove_site(u32 id);

int members_add(enum process_set set, pid_t pid);
void members_remove(enum process_set set, pid_t pid);
bool members_contain(enum process_set set, pid_t pid);

/* Appends the members of @set. */
int members_list(enum process_set set, pids_t *pids);

/* Words the failure @err to load the BPF program for @what. */
int fail_load(int err, const char *what);
