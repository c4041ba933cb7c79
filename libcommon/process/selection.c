// SPDX-License-Identifier: MIT
/* The options that choose processes (-p, -b, -n, --cgroup), and the tests that apply them. */
#include "process/selection.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/values.h"
#include "process/procfs.h"
#include "util/glob.h"

#define PIDS_DESCRIBED 4

struct selection selection;

static int opt_pids(const struct opt *opt, const char *text)
{
	return parse_pids(text, opt->value);
}

const struct opt selection_options[] = {
	{ 'p', "pid", "PID[,PID...]", "These processes and their descendants",
	  OPT_AS(opt_pids, pids_t, &selection.roots) },
	{ 0, "no-children", NULL, "Leave the descendants out", OPT_FLAG(&selection.no_children) },
	{ 'b', "binary", "PATH", "Every process that maps this executable or library",
	  OPT_STRINGS(&selection.binary_names) },
	{ 'n', "comm", "PATTERN", "Every process with this name or executable",
	  OPT_STRINGS(&selection.names) },
	{ 0, "cgroup", "PATH", "Every process in this cgroup or below",
	  OPT_STRINGS(&selection.cgroups) },
	{ 0, "exact", NULL,
	  "Arm files, not processes: no new child is missed, but all that map them pay for the traps",
	  OPT_FLAG(&selection.exact), .needs = CAN_ATTACH_PROBES },
	{ 0, "wait", NULL, "Wait for a library or provider to load", OPT_FLAG(&selection.wait),
	  .needs = CAN_ATTACH_PROBES },
	{},
};

bool selection_is_empty(void)
{
	return !selection_has_tree() && !selection_has_traits() && !selection.binary_names.len;
}

/* Replaces a thread's id by that of its process. */
static int resolve_pid(pid_t *pid)
{
	long process = proc_status_number(*pid, "Tgid");
	struct process_stat stat;

	if (process <= 0 || proc_stat((pid_t)process, &stat))
		return fail(ESRCH, "there is no process %d; find its PID with ps or pgrep", *pid);
	if (stat.has_exited)
		return fail(ESRCH, "process %d has exited; choose one that is running", *pid);
	if (stat.is_kernel_thread)
		return fail(EINVAL, "PID %d is a kernel thread; choose a user process", *pid);
	*pid = (pid_t)process;
	return 0;
}

static int resolve_roots(void)
{
	pids_t given = selection.roots;
	int err = 0;

	selection.roots = (pids_t){};
	for (size_t i = 0; !err && i < given.len; i++) {
		err = resolve_pid(&given.items[i]);
		if (!err && !pids_contain(&selection.roots, given.items[i]))
			err = vec_push(&selection.roots, given.items[i]);
	}
	vec_free(&given);
	return err;
}

static int resolve_binary(const char *name)
{
	struct binary *binary = NULL;
	struct file_id id;
	int err = locate_binary(name, &binary) ?: file_id_of(binary->fd, &id);

	if (!err) {
		/* A path as it was given, since a symbolic link in it may be pointed elsewhere. */
		char *path = strdup(strchr(name, '/') ? name : binary->path);

		err = path ? vec_push(&selection.named_paths,
				      (struct named_path){ path, binary->device, binary->inode,
							   id }) :
			     fail_memory();
		if (err)
			free(path);
	}
	binary_free(binary);
	return err ?: vec_push(&selection.named_files, id);
}

int selection_resolve(void)
{
	int err = proc_check_mount() ?: resolve_roots();

	for (size_t i = 0; !err && i < selection.binary_names.len; i++)
		err = resolve_binary(selection.binary_names.items[i]);
	for (size_t i = 0; !err && i < selection.cgroups.len; i++) {
		struct cgroup cgroup;

		err = cgroup_resolve(selection.cgroups.items[i], &cgroup) ?:
			      vec_push(&selection.named_cgroups, cgroup);
	}
	selection.wait |= selection.command || selection_has_traits();
	selection.exact |= !selection_has_tree() && !selection_has_traits();
	return err;
}

struct parentage {
	pid_t pid;
	pid_t parent;
};

int selection_list_tree(pids_t *pids)
{
	VEC(struct parentage) others = {};
	struct process_stat stat;
	pids_t all = {};
	int err = selection.no_children ? 0 : proc_list_processes(&all);

	for (size_t i = 0; !err && i < selection.roots.len; i++)
		err = vec_push(pids, selection.roots.items[i]);
	vec_for_each(pid, &all) {
		if (!err && *pid != getpid() && !pids_contain(&selection.roots, *pid) &&
		    !proc_stat(*pid, &stat) && !stat.has_exited)
			err = vec_push(&others, (struct parentage){ *pid, stat.parent });
	}
	for (size_t next = 0; !err && next < pids->len; next++) {
		vec_for_each(other, &others) {
			if (!err && other->parent == pids->items[next])
				err = vec_push(pids, other->pid);
		}
	}
	vec_free(&others);
	vec_free(&all);
	return err;
}

static bool has_name(pid_t pid, const char *name)
{
	char executable[PATH_MAX] = "";

	proc_executable(pid, executable, sizeof(executable));
	vec_for_each(glob, &selection.names) {
		if (glob_matches(*glob, name) ||
		    (*executable && glob_matches(*glob, base_name(executable))))
			return true;
	}
	return false;
}

static bool is_in_cgroup(pid_t pid)
{
	vec_for_each(cgroup, &selection.named_cgroups) {
		if (cgroup_contains(cgroup, pid))
			return true;
	}
	return false;
}

bool selection_has_traits_of(pid_t pid)
{
	struct process_stat stat;

	if (pid == getpid() || (selection.cgroups.len && !is_in_cgroup(pid)))
		return false;
	if (!selection_has_traits())
		return true;
	if (proc_stat(pid, &stat) || stat.has_exited || stat.is_kernel_thread)
		return false;
	return !selection.names.len || has_name(pid, stat.name);
}

bool selection_names_file(const struct file_id *file)
{
	vec_for_each(named, &selection.named_files) {
		if (same_file(named, file))
			return true;
	}
	return false;
}

struct binary *selection_open_replacement(struct file_id *old)
{
	vec_for_each(named, &selection.named_paths) {
		struct binary *binary = NULL;
		struct stat status;
		struct file_id id;

		if (stat(named->path, &status) ||
		    (status.st_dev == named->device && status.st_ino == named->inode))
			continue;
		/* One that is still being written is no whole ELF file, and is tried again. */
		if (locate_binary(named->path, &binary) || file_id_of(binary->fd, &id) ||
		    (!selection_names_file(&id) && vec_push(&selection.named_files, id))) {
			binary_free(binary);
			continue;
		}
		*old = named->id;
		*named = (struct named_path){ named->path, binary->device, binary->inode, id };
		return binary;
	}
	return NULL;
}

void selection_forget_file(const struct file_id *file)
{
	vec_for_each(named, &selection.named_paths) {
		if (same_file(&named->id, file))
			return;
	}
	for (size_t i = selection.named_files.len; i-- > 0;) {
		if (same_file(&selection.named_files.items[i], file))
			vec_remove(&selection.named_files, i);
	}
}

static int is_named(const struct mapping *mapping, void *data __maybe_unused)
{
	return selection_names_file(&mapping->file);
}

bool selection_is_mapped_by(pid_t pid)
{
	return !selection_needs_mapping() || maps_each(pid, is_named, NULL) > 0;
}

int selection_list(pids_t *pids)
{
	pids_t candidates = {};
	int err = (selection_has_tree() ? selection_list_tree : proc_list_processes)(&candidates);

	vec_for_each(pid, &candidates) {
		if (!err && selection_has_traits_of(*pid) && selection_is_mapped_by(*pid))
			err = vec_push(pids, *pid);
	}
	vec_free(&candidates);
	return err;
}

int selection_list_files(binaries_t *binaries)
{
	char *command = selection.command ? locate_command(selection.command[0]) : NULL;
	struct binary *binary;
	int err = 0;

	/* A program that is not ELF may still be one that the kernel can run. */
	if (command && !locate_program(command, &binary))
		err = binaries_add(binaries, binary);
	free(command);
	for (size_t i = 0; !err && i < selection.binary_names.len; i++)
		err = locate_binary(selection.binary_names.items[i], &binary) ?:
			      binaries_add(binaries, binary);
	return err ?: locate_libraries(binaries);
}

static void describe_roots(struct buf *text)
{
	const pids_t *roots = &selection.roots;
	struct process_stat stat;

	buf_printf(text, "PID%s", plural(roots->len));
	for (size_t i = 0; i < min(roots->len, PIDS_DESCRIBED); i++)
		buf_printf(text, "%s %d", i ? "," : "", roots->items[i]);
	if (roots->len > PIDS_DESCRIBED)
		buf_printf(text, " and %zu more", roots->len - PIDS_DESCRIBED);
	else if (roots->len == 1 && (selection.command || !proc_stat(roots->items[0], &stat)))
		buf_printf(text, " (%s)",
			   selection.command ? base_name(selection.command[0]) : stat.name);
}

static void describe_list(struct buf *text, const char *relation, const strings_t *items)
{
	for (size_t i = 0; i < items->len; i++)
		buf_printf(text, " %s %s", i ? "or" : relation, items->items[i]);
}

const char *selection_describe(void)
{
	static struct buf text;

	text.len = 0;
	if (selection.roots.len)
		describe_roots(&text);
	else
		buf_puts(&text, selection.command ? selection.command[0] : "processes");
	describe_list(&text, "named", &selection.names);
	describe_list(&text, "in", &selection.cgroups);
	describe_list(&text, "mapping", &selection.binary_names);
	return buf_str(&text);
}
