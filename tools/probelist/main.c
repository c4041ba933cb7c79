// SPDX-License-Identifier: MIT
/* probelist: what can be traced. */
#include "hits.h"
#include "process/selection.h"
#include "run/loop.h"
#include "run/tool.h"

static bool shows_sites, counts_hits;

struct process_listing {
	struct listing *listing;
	pid_t pid;
	struct map seen; /* a file can be mapped several times */
};

static int list_mapping(const struct mapping *mapping, void *data)
{
	struct process_listing *process = data;
	struct binary *binary;
	int err;

	if (map_find(&process->seen, &mapping->file, sizeof(mapping->file)))
		return 0;
	if (!map_add(&process->seen, &mapping->file, sizeof(mapping->file), 0))
		return fail_memory();
	err = file_of_mapping(process->listing->session, mapping, &binary);
	if (err == -EACCES)
		log_warn("%s", log_reason());
	if (err)
		return err == -ENOENT || err == -ESTALE || err == -EACCES ? 0 : err;
	return file_is_elf(binary) ? listing_add(process->listing, binary, process->pid, false) : 0;
}

static int list_processes(struct listing *listing)
{
	pids_t pids = {};
	int err = selection_list(&pids);

	if (!err && !pids.len)
		err = fail(ESRCH, "there are no %s; check that against ps", selection_describe());
	for (size_t i = 0; !err && i < pids.len; i++) {
		struct process_listing process = { listing, pids.items[i] };

		err = maps_each(process.pid, list_mapping, &process);
		if (err == -ESRCH && pids.len > 1)
			err = 0;
		map_free(&process.seen);
	}
	vec_free(&pids);
	return err;
}

static int list(void *listing)
{
	binaries_t binaries = {};
	int err;

	if (selection.roots.len || selection_has_traits()) {
		err = list_processes(listing);
	} else {
		err = selection_list_files(&binaries);
		vec_for_each(binary, &binaries)
			err = err ?: listing_add(listing, *binary, 0, false);
	}
	err = err ?: listing_print(listing);
	binaries_free(&binaries);
	return err ?: listing_check(listing);
}

static int configure(struct tool *tool, struct session *session, const strings_t *operands)
{
	const strings_t everything = { (const char *[]){ "*" }, 1 };
	struct listing *listing = listing_new(session);

	if (!listing)
		return fail_memory();
	if (!counts_hits && (loop_settings.duration || selection.command))
		return fail_usage("%s is for counting hits; add --hits",
				  selection.command ? "a command" : "--duration");
	listing->shows_sites = shows_sites;
	tool->context = listing;
	if (counts_hits)
		hit_counts_add(session, listing);
	else
		tool->run_untraced = list;
	return patterns_parse(operands->len ? operands : &everything, &listing->patterns);
}

static const struct opt options[] = {
	{ 0, "sites", NULL, "Show each site's address, semaphore and arguments",
	  OPT_FLAG(&shows_sites) },
	{ 0, "hits", NULL, "Turn the probes on, and count how often each fires",
	  OPT_FLAG(&counts_hits) },
	{},
};

static struct tool probelist = {
	.manual = {
		.name = "probelist",
		.purpose = "list the USDT probes of a file or a process",
		.usage = "[--sites] FILE [PATTERN...]\n"
			 "[--sites] -p PID [PATTERN...]\n"
			 "-p PID --hits [-d TIME] [PATTERN...]",
		.examples = "probelist /usr/bin/python3\n"
			    "probelist --sites libruby 'gc-*'\n"
			    "probelist -p 4242 --hits -d 5 'postgresql:*'",
	},
	.options = options,
	.abilities = CAN_WRITE_ROWS | CAN_ATTACH_PROBES,
	.takes_operands = true,
	.configure = configure,
	.subject = "probe hits",
	.check_found = listing_check,
	.if_costly = "name fewer probes, or keep the run short with -d",
	.why_silent = "the program did not reach them",
};

int main(int argc, char **argv)
{
	return tool_main(&probelist, argc, argv);
}
