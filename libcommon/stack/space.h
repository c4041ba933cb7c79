/* SPDX-License-Identifier: MIT */
/* Where a process has its code: noted while it lives, so that its last samples get names too. */
#pragma once

#include "stack/image.h"
#include "stack/perfmap.h"

struct region {
	u64 start, end, offset;
	struct image *image; /* NULL for the vDSO */
};

typedef VEC(struct region) regions_t;

struct space {
	pid_t pid;
	regions_t regions;
	regions_t previous; /* for samples from before @changed_at that were still in the ring */
	u64 changed_at;
	struct perf_map perf_map;
	struct v8_heap v8;
};

/* Where an instruction is. */
struct place {
	const struct region *region; /* NULL outside all files: generated code, or nonsense */
	struct image *image;
	u64 address; /* in the image */
};

/* Reads the process's maps; or, for a new child, copies those of @parent if that is not 0. */
void space_update(pid_t pid, pid_t parent);
struct space *space_find(pid_t pid);
void space_forget(pid_t pid); /* 0 forgets all */

struct place space_locate(const struct space *space, u64 address, u64 time);

/* The layout of the V8 that it maps, or NULL. */
const struct v8_layout *space_v8(const struct space *space);

bool space_maps(const struct space *space, const char *file_name);
