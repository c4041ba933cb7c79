// SPDX-License-Identifier: MIT
#include "run/explain.h"

#include "probe/known.h"
#include "process/selection.h"
#include "report/row.h"
#include "run/tracker.h"

#define LABELS_SHOWN 4

typedef void site_fn(const struct site *site, void *data);

static void each_user_site(site_fn *visit, void *data)
{
	modules_for_each(module) {
		vec_for_each(site, &module->sites) {
			if (!(*site)->source->is_internal)
				visit(*site, data);
		}
	}
}

static void log_site(const struct site *site, void *unused __maybe_unused)
{
	log_debug("site %s at 0x%llx in %s%s", site->label, site->address,
		  site->module->binary->path, site->semaphore_offset ? ", with a semaphore" : "");
}

static bool needs_no_site(const struct source *source)
{
	return !source->is_internal && source->is_wanted && source->is_wanted();
}

static bool has_siteless_source(void)
{
	sources_for_each(source) {
		if (needs_no_site(source))
			return true;
	}
	return false;
}

void explain_start(const struct tool *tool)
{
	size_t sites = sites_picked();
	struct buf line = {};

	each_user_site(log_site, NULL);
	buf_printf(&line, "Tracing %s in %s", tool->subject, selection_describe());
	if (sites)
		buf_printf(&line, " at %zu site%s", sites, plural(sites));
	else if (!has_siteless_source())
		buf_puts(&line, ", once there is a match");
	if (selection.exact && (sites || !has_siteless_source()))
		buf_puts(&line,
			 "; --exact: every process that maps their files pays for the traps");
	log_line("%s. Ctrl-C ends.", buf_str(&line));
	buf_free(&line);
}

struct silence {
	struct map labels;
	struct buf list;
	const struct site *conditional;
};

static void note_site(const struct site *site, void *data)
{
	struct silence *silence = data;
	size_t known = silence->labels.len;

	map_ensure(&silence->labels, site->label, strlen(site->label), 0);
	if (silence->labels.len > known && known < LABELS_SHOWN)
		buf_add_item(&silence->list, site->label);
	if (!silence->conditional && site->usdt && known_condition(site->usdt))
		silence->conditional = site;
}

static void explain_quiet_sites(const struct tool *tool)
{
	struct silence silence = {};

	each_user_site(note_site, &silence);
	if (silence.labels.len > LABELS_SHOWN)
		buf_printf(&silence.list, " and %zu more", silence.labels.len - LABELS_SHOWN);
	sources_for_each(source) {
		if (needs_no_site(source))
			buf_add_item(&silence.list, source->name);
	}
	if (silence.conditional)
		log_warn("no events from %s; about %s: %s", buf_str(&silence.list),
			 silence.conditional->label, known_condition(silence.conditional->usdt));
	else
		log_warn("no events%s%s; %s", silence.list.len ? " from " : "",
			 buf_str(&silence.list), tool->why_silent);
	map_free(&silence.labels);
	buf_free(&silence.list);
}

void explain_silence(const struct tool *tool)
{
	if (!selection_has_tree() && !tracker_count() && !sites_picked())
		log_warn("no events: there are no %s; check that against ps", selection_describe());
	else if (tool->check_found && tool->check_found())
		log_warn("no events: %s", log_reason());
	else
		explain_quiet_sites(tool);
}

static const struct column columns[] = {
	{ "source", "SOURCE", -6 },
	{ "probe", "PROBE", -5 },
	{ "address", "ADDRESS", 7 },
	{ "module", "MODULE", -6 },
};

static struct row_type site_row = ROW_TYPE("site", columns, "SOURCE,PROBE,ADDRESS,MODULE");

static void list_site(const struct site *site, void *action)
{
	void (*handle)(struct row_type *, const struct value *) = action;

	handle(&site_row, (struct value[]){ value_text(site->source->name), value_text(site->label),
					    value_hex(site->address),
					    value_text(site->module->binary->path) });
}

/* The modules stay until the tool ends. */
static int read_mapping(const struct mapping *mapping, void *unused __maybe_unused)
{
	struct module *module;
	int err = module_of_mapping(mapping, &module);

	return err == -ENOENT || err == -ESTALE ? 0 : err;
}

static int read_selection(void)
{
	binaries_t binaries = {};
	struct module *module;
	pids_t pids = {};
	int err = selection_list_files(&binaries) ?: selection_list(&pids);

	for (size_t i = 0; !err && i < binaries.len; i++) {
		err = module_of_binary(binaries.items[i], &module);
		binaries.items[i] = NULL;
	}
	for (size_t i = 0; (!err || err == -ESRCH) && i < pids.len; i++)
		err = maps_each(pids.items[i], read_mapping, NULL);
	binaries_free(&binaries);
	vec_free(&pids);
	return err == -ESRCH ? 0 : err;
}

int explain_dry_run(const struct tool *tool)
{
	int err = read_selection();

	if (!err && tool->check_found)
		err = tool->check_found();
	if (err)
		return err;
	each_user_site(list_site, row_fit);
	each_user_site(list_site, row_print);
	sources_for_each(source) {
		const struct value none = value_unknown();

		if (needs_no_site(source))
			row_print(&site_row,
				  (struct value[]){ value_text(source->name), none, none, none });
	}
	return 0;
}
