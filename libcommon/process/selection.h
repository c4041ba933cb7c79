/* SPDX-License-Identifier: MIT */
/*
 * The processes that the user chose to trace. A process must pass each option that was given: be
 * in the process tree (-p, COMMAND), have the name (-n), be in the cgroup, and map the binary (-b).
 * A repeated option accepts any of its values. Name and cgroup are called traits here: a process
 * can gain or lose them at any time.
 */
#pragma once

#include "cli/options.h"
#include "probe/locate.h"
#include "process/cgroup.h"
#include "process/maps.h"

/* Where a file of -b is, and which file was there when it was last opened. */
struct named_path {
	char *path;
	dev_t device;
	ino_t inode;
	struct file_id id;
};

struct selection {
	pids_t roots; /* those of -p, and a command once it is started */
	strings_t binary_names;
	strings_t names;
	strings_t cgroups;
	char **command;
	bool no_children;
	bool exact;
	bool wait;

	/* What selection_resolve() made of @binary_names and @cgroups. */
	VEC(struct named_path) named_paths;
	VEC(struct file_id) named_files; /* at those paths now, or earlier and still in use */
	VEC(struct cgroup) named_cgroups;
};

extern struct selection selection;
extern const struct opt selection_options[];

bool selection_is_empty(void);

/* Checks what was given against the running system, and sets the options that others imply. */
int selection_resolve(void);

static inline bool selection_has_tree(void)
{
	return selection.roots.len || selection.command;
}

/* Whether -n or --cgroup was given. */
static inline bool selection_has_traits(void)
{
	return selection.names.len || selection.cgroups.len;
}

/* Whether -b filters processes. With a command, it only names a library to probe in advance. */
static inline bool selection_needs_mapping(void)
{
	return selection.binary_names.len && !selection.command;
}

/* The roots and, without --no-children, their descendants; parents first. */
int selection_list_tree(pids_t *pids);

/* Whether -n and --cgroup allow the process. Never true of the tool itself. */
bool selection_has_traits_of(pid_t pid);

/* Whether -b names the file, and whether the process maps one that it names. */
bool selection_names_file(const struct file_id *file);
bool selection_is_mapped_by(pid_t pid);

/*
 * Opens the file that has taken the place of one of -b, which then names both, and gives the id of
 * the @old one. NULL if there is none.
 */
struct binary *selection_open_replacement(struct file_id *old);

/* Stops naming a replaced file, whose inode number may be used again. */
void selection_forget_file(const struct file_id *file);

/* Every process that is selected at this moment. */
int selection_list(pids_t *pids);

/* The files of -b and of the command, and then the libraries that they link. */
int selection_list_files(binaries_t *binaries);

/* Such as "PID 4242 (nginx)", for the line that says what is traced. */
const char *selection_describe(void);
