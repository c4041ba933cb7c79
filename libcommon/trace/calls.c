// SPDX-License-Identifier: MIT
/* Turns the edges of a function into sites. */
#include "trace/calls.h"

static int add_at(struct producer *producer, struct binary *binary, struct pick pick, u64 address,
		  bool is_shared)
{
	pick.address = address;
	pick.spec.is_shared_return = is_shared;
	return site_add(producer, binary, &pick);
}

/* A trap at each turn of a tight loop slows it thousands of times, and restarts the timing. */
static int check_entry(const struct binary *binary, const struct function_edges *edges, u64 address,
		       const char *label)
{
	if (address < edges->first_target)
		return 0;
	return fail(
		ENOEXEC,
		"%s in %s begins with a loop, where a probe would fire at every turn; choose a function that calls it",
		label, binary->path);
}

int call_entry_add(struct producer *producer, struct binary *binary,
		   const struct wanted_function *function, const struct pick *entry)
{
	struct function_edges edges;

	/* Code that cannot be decoded to its end still has an entry. */
	function_find_edges(binary, function->address, function->size, &edges);
	vec_free(&edges.returns);
	return check_entry(binary, &edges, entry->address, entry->label) ?:
		       site_add(producer, binary, entry);
}

int call_find_edges(struct binary *binary, const struct wanted_function *function,
		    const char *label, bool needs_returns, struct function_edges *edges)
{
	int err = function_find_edges(binary, function->address, function->size, edges) ?:
			  check_entry(binary, edges, edges->entry, label);

	if (err || !needs_returns)
		return err;
	if (!edges->returns.len)
		return fail(ENOEXEC, "%s in %s %s; choose %s", label, binary->path,
			    edges->can_escape ? "only jumps into another file" : "never returns",
			    edges->can_escape ? "the function that it jumps to" :
						"another function");
	if (edges->can_escape)
		log_warn("%s can end by a jump into another file; such calls count as unpaired",
			 label);
	return 0;
}

int call_sites_add(struct producer *producer, struct binary *binary,
		   const struct wanted_function *function, const struct pick *entry,
		   const struct pick *exit)
{
	struct function_edges edges;
	int err = call_find_edges(binary, function, (entry ?: exit)->label, exit, &edges);

	if (!err && entry)
		err = add_at(producer, binary, *entry, edges.entry, false);
	vec_for_each(end, &edges.returns) {
		if (!err && exit)
			err = add_at(producer, binary, *exit, end->address, end->is_shared);
	}
	vec_free(&edges.returns);
	return err;
}
