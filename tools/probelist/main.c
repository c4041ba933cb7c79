// SPDX-License-Identifier: MIT
/* probelist: what can be traced. */
#include "hits.h"
#include "process/selection.h"
#include "run/loop.h"
#include "run/tool.h"

static struct listing listing;
static bool counts_hits;

struct process_listing {
	pid_t pid;
	struct map seen; /* a file can be mapped several times */
};

static int list_mapping(const struct mapping *mapping, void *data)
{
	struct process_listing *process = data;
	struct module *module;
	int err;

	if (map_find(&process->seen, &mapping->file, sizeof(mapping->file)))
		return 0;
	if (!map_add(&process->seen, &mapping->file, sizeof(mapping->file), 0))
		return fail_memory();
	err = module_of_mapping(mapping, &module);
	if (err == -EACCES)
		log_warn("%s", log_reason());
	if (err)
		return err == -ENOENT || err == -ESTALE || err == -EACCES ? 0 : err;
	return module->binary ? listing_add(&listing, module->binary, process->pid, false) : 0;
}

static int list_processes(void)
{
	pids_t pids = {};
	int err = selection_list(&pids);

	if (!err && !pids.len)
		err = fail(ESRCH, "there are no %s; check that against ps", selection_describe());
	for (size_t i = 0; !err && i < pids.len; i++) {
		struct process_listing process = { .pid = pids.items[i] };

		err = maps_each(process.pid, list_mapping, &process);
		if (err == -ESRCH && pids.len > 1)
			err = 0;
		map_free(&process.seen);
	}
	vec_free(&pids);
	return err;
}

static int list(void)
{
	binaries_t binaries = {};
	int err;

	if (selection.roots.len || selection_has_traits()) {
		err = list_processes();
	} else {
		err = selection_list_files(&binaries);
		vec_for_each(binary, &binaries)
			err = err ?: listing_add(&listing, *binary, 0, false);
	}
	err = err ?: listing_print(&listing);
	binaries_free(&binaries);
	return err ?: listing_check(&listing);
}

static int check_found(void)
{
	return listing_check(&listing);
}

static struct tool probelist;

static int configure(const strings_t *operands)
{
	const strings_t everything = { (const char *[]){ "*" }, 1 };
	static struct source *sources[2];

	if (!counts_hits && (loop_settings.duration || selection.command))
		return fail_usage("%s is for counting hits; add --hits",
				  selection.command ? "a command" : "--duration");
	if (counts_hits)
		sources[0] = hits_source(&listing);
	else
		probelist.run_untraced = list;
	probelist.sources = sources;
	return patterns_parse(operands->len ? operands : &everything, &listing.patterns);
}

static const struct opt options[] = {
	{ 0, "sites", NULL, "Show each site's address, semaphore and arguments",
	  OPT_FLAG(&listing.shows_sites) },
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
	.check_found = check_found,
	.why_silent = "the program did not reach them",
};

int main(int argc, char **argv)
{
	int status = tool_main(&probelist, argc, argv);

	listing_free(&listing);
	return status;
}
