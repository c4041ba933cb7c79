/* SPDX-License-Identifier: MIT */
/*
 * Which processes the user means. A repeated option is a union, and different ones intersect:
 * a process must be in the tree (-p, COMMAND), have the name (-n), be in the cgroup and map the
 * binary (-b), of which only those that were given count.
 */
#pragma once

#include "cli/options.h"
#include "probe/locate.h"
#include "process/maps.h"

struct selection {
	pids_t roots; /* those of -p, and a command once it is started */
	strings_t binary_names;
	strings_t names;
	strings_t cgroups;
	char **command;
	bool no_children;
	bool exact;
	bool wait;
};

extern struct selection selection;
extern const struct opt selection_options[];

bool selection_is_empty(void);

/* Checks what was given against the running system, and derives what one option implies. */
int selection_resolve(void);

static inline bool selection_has_tree(void)
{
	return selection.roots.len || selection.command;
}

/* Whether a process that is not in a tree may come to be selected by its name or cgroup. */
static inline bool selection_has_traits(void)
{
	return selection.names.len || selection.cgroups.len;
}

/* Beside a command, -b only names a library to arm before it is loaded. */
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

/* Every process that is selected at this moment. */
int selection_list(pids_t *pids);

/* The files of -b and of the command, and then the libraries that they link. */
int selection_list_files(binaries_t *binaries);

/* Such as "PID 4242 (nginx)", for the line that says what is traced. */
const char *selection_describe(void);
