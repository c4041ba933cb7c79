/* SPDX-License-Identifier: MIT */
/* Tells the BPF programs which processes have an interpreter to walk, and how. */
#pragma once

#include "stack/reader.h"

/* The list of @readers is copied, and ends with NULL. */
void interpreters_add(struct session *session, const struct frame_reader *const *readers);

/* The file of @process that holds @reader's runtime, and its load bias; or NULL. */
struct binary *runtime_file(const struct process *process, const struct frame_reader *reader,
			    u64 *bias);
