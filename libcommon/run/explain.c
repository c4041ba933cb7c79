// SPDX-License-Identifier: MIT
/* The Tracing line, the hints at the end of a run, and --dry-run. */
#include "run/explain.h"

#include "probe/known.h"
#include "process/selection.h"
#include "report/output.h"
#include "report/row.h"
#include "report/totals.h"
#include "trace/arg_check.h"

#define LABELS_SHOWN 4

/* Whether the user asked for it, and it runs without any site. */
static bool is_siteless(const struct producer *producer)
{
	return !producer->is_internal && producer->needs_no_site;
}

void explain_start(const struct tool *tool, const struct session *session)
{
	size_t sites = session->user_sites;
	bool has_siteless = false;
	struct buf line = {};

	map_for_each(struct site, site, &session->sites) {
		if (!site->producer->is_internal)
			log_debug("site %s at 0x%llx in %s%s", site->label, site->address,
				  site->binary->path,
				  site->semaphore_offset ? ", with a semaphore" : "");
	}
	vec_for_each(producer, &session->producers)
		has_siteless |= is_siteless(*producer);
	buf_printf(&line, "Tracing %s in %s", tool->subject, selection_describe());
	if (sites)
		buf_printf(&line, " at %zu site%s", sites, plural(sites));
	else if (!has_siteless)
		buf_puts(&line, ", once there is a match");
	if (selection.exact && (sites || !has_siteless))
		buf_puts(&line,
			 "; --exact: every process that maps their files pays for the traps");
	log_line("%s. Ctrl-C ends.", buf_str(&line));
	buf_free(&line);
}

static void explain_quiet_sites(const struct tool *tool, const struct session *session)
{
	const struct site *conditional = NULL;
	struct map labels = {};
	struct buf list = {};

	map_for_each(struct site, site, &session->sites) {
		/* A site's label means something only to a user who could have named it. */
		const char *label = tool->takes_operands ? site->label : site->producer->type->name;
		size_t known = labels.len;

		if (site->producer->is_internal)
			continue;
		map_ensure(&labels, label, strlen(label), 0);
		if (labels.len > known && known < LABELS_SHOWN)
			buf_add_item(&list, label);
		if (!conditional && site->usdt && known_condition(site->usdt))
			conditional = site;
	}
	if (labels.len > LABELS_SHOWN)
		buf_printf(&list, " and %zu more", labels.len - LABELS_SHOWN);
	vec_for_each(producer, &session->producers) {
		if (is_siteless(*producer))
			buf_add_item(&list, (*producer)->type->name);
	}
	if (conditional)
		log_warn("no events from %s; about %s: %s", buf_str(&list), conditional->label,
			 known_condition(conditional->usdt));
	else
		log_warn("no events%s%s; %s", list.len ? " from " : "", buf_str(&list),
			 tool->why_silent);
	map_free(&labels);
	buf_free(&list);
}

void explain_silence(const struct tool *tool, const struct tracker *tracker)
{
	if (!selection_has_tree() && !tracker_count(tracker) && !tracker->session->user_sites)
		log_warn("no events: there are no %s; check that against ps", selection_describe());
	else if (tool->check_found && tool->check_found(tool->context))
		log_warn("no events: %s", log_reason());
	else
		explain_quiet_sites(tool, tracker->session);
}

void explain_totals(const struct tool *tool)
{
	if (output.json)
		return;
	if (totals.lost || totals.unprinted)
		log_warn(
			"\"lost\" counts records that were dropped, so results are incomplete; print less, or raise --buffer-size");
	if (totals.unpaired)
		log_warn(
			"\"unpaired\" counts starts and ends whose other half was not seen; a few are normal as tracing begins and ends");
	if (totals.evicted)
		log_warn(
			"\"evicted\" counts what was forgotten unfinished, as too much was open at once; look for starts that never end");
	if (totals.late)
		log_warn(
			"\"late\" counts processes that ran briefly before their probes were in place; %s",
			tool->if_late ?: "they may have missed events, which --exact can prevent");
}

static const struct column columns[] = {
	{ "source", "SOURCE", -6 },
	{ "probe", "PROBE", -5 },
	{ "address", "ADDRESS", 7 },
	{ "module", "MODULE", -6 },
};

/* @handle is row_fit() or row_print(). */
static void list_sites(const struct session *session, struct row_type *type,
		       void (*handle)(struct row_type *, const struct value *))
{
	map_for_each(struct site, site, &session->sites) {
		if (!site->producer->is_internal)
			handle(type,
			       (struct value[]){ value_text(site->producer->type->name),
						 value_text(site->label), value_hex(site->address),
						 value_text(site->binary->path) });
	}
}

/* The files stay until the tool ends. */
static int read_mapping(const struct mapping *mapping, void *session)
{
	struct binary *file;
	int err = file_of_mapping(session, mapping, &file);

	return err == -ENOENT || err == -ESTALE ? 0 : err;
}

static int read_selection(struct session *session)
{
	binaries_t binaries = {};
	struct binary *file;
	pids_t pids = {};
	int err = selection_list_files(&binaries) ?: selection_list(&pids);

	for (size_t i = 0; !err && i < binaries.len; i++) {
		err = file_adopt(session, binaries.items[i], &file);
		binaries.items[i] = NULL;
	}
	for (size_t i = 0; (!err || err == -ESRCH) && i < pids.len; i++)
		err = maps_each(pids.items[i], read_mapping, session);
	binaries_free(&binaries);
	vec_free(&pids);
	return err == -ESRCH ? 0 : err;
}

int explain_dry_run(const struct tool *tool, struct session *session)
{
	struct row_type type = ROW_TYPE("site", columns, "SOURCE,PROBE,ADDRESS,MODULE");
	const struct value none = value_unknown();
	int err = read_selection(session) ?: user_args_check(session);

	if (!err && tool->check_found)
		err = tool->check_found(tool->context);
	if (err)
		return err;
	list_sites(session, &type, row_fit);
	list_sites(session, &type, row_print);
	vec_for_each(producer, &session->producers) {
		if (is_siteless(*producer))
			row_print(&type, (struct value[]){ value_text((*producer)->type->name),
							   none, none, none });
	}
	return 0;
}
