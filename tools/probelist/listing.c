// SPDX-License-Identifier: MIT
/* Groups a file's sites by probe, and prints them as a table or as JSON. */
#include "listing.h"

#include "probe/demangle.h"
#include "process/selection.h"
#include "report/output.h"
#include "report/row.h"
#include "util/escape.h"

#define TABLE_WIDTH 100
#define FUNCTION_WIDTH_MIN 24

enum {
	ID,
	PID,
	PROVIDER,
	NAME,
	MODULE_PATH,
	MODULE,
	FUNCTION,
	HITS,
	SITES,
	COLUMN_COUNT
};

static const struct column columns[COLUMN_COUNT] = {
	[ID] = { NULL, "ID", 3 },
	[PID] = { "pid", "PID", 3 },
	[PROVIDER] = { "provider", "PROVIDER", -8 },
	[NAME] = { "name", "NAME", -4 },
	[MODULE_PATH] = { "module" },
	[MODULE] = { NULL, "MODULE", -6 },
	[FUNCTION] = { NULL, "FUNCTION", -8 },
	[HITS] = { "hits", "HITS", 4 },
	[SITES] = { "sites" },
};

/* The values of one site, and what they point to. */
struct site_values {
	struct value fields[4];
	struct value args[USDT_ARGS_MAX];
	struct value arg_fields[USDT_ARGS_MAX][2];
};

int listing_add(struct listing *listing, struct binary *binary, pid_t pid, bool will_fire)
{
	int err = usdt_load(binary);
	/* Each listed probe's ID, at the index of its first site. */
	size_t *ids = calloc(binary->usdts.len + 1, sizeof(*ids));

	if (!ids)
		return fail_memory();
	listing->sites_seen += binary->usdts.len;
	vec_for_each(usdt, &binary->usdts) {
		size_t *id;

		if (err || !(will_fire ? patterns_choose(&listing->patterns, usdt) :
					 !!patterns_match(&listing->patterns, usdt)))
			continue;
		id = &ids[usdt_find(binary, usdt->provider, usdt->name)->index];
		if (!*id) {
			err = vec_push(&listing->probes, (struct probe){ .pid = pid });
			*id = listing->probes.len;
		}
		err = err ?: vec_push(&listing->probes.items[*id - 1].sites, usdt);
	}
	free(ids);
	return err;
}

int listing_check(void *context)
{
	const struct listing *listing = context;
	bool is_file = !selection_has_tree() && !selection_has_traits();

	if (!listing->sites_seen)
		return fail(
			ENOENT,
			"there are no USDT probes in %s or its libraries; use a build that has them (often --with-dtrace)",
			is_file ? selection.binary_names.items[0] : selection_describe());
	return patterns_check(&listing->patterns);
}

/* Appends @name without its template or generic arguments: a<int>::b<c<d>> becomes a<>::b<>. */
static void put_without_generics(struct buf *text, const char *name)
{
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		depth -= depth && *at == '>' && at[-1] != '-';
		if (!depth)
			buf_putc(text, *at);
		/* A leading < opens Rust's <Type as Trait>, and one after "operator" is a name. */
		if (*at == '<' && at > name && at[-1] != '<' &&
		    !(at - name >= 8 && starts_with(at - 8, "operator")))
			depth++;
	}
}

/* Keeps the end, which says most: the function's own name. */
static void cut_to_width(struct buf *text, size_t width)
{
	static const char ellipsis[] = "…";
	size_t len = strlen(ellipsis), cut;

	if (text->len <= width + len)
		return;
	cut = utf8_whole(text->data, text->len - width + 1);
	if (cut < len)
		return;
	memcpy(text->data + cut - len, ellipsis, len);
	buf_drop(text, cut - len);
}

/* The first known function, and how many sites are elsewhere, in about @width columns. */
static const char *function_of(const struct probe *probe, size_t width, struct buf *text)
{
	const char *first = NULL;
	size_t others = 0;

	vec_for_each(site, &probe->sites) {
		const char *function = usdt_function(*site);

		first = first ?: function;
		others += !function || !streq(function, first);
	}
	if (!first)
		return NULL;
	first = demangle(first, false);
	text->len = 0;
	if (strlen(first) > width)
		put_without_generics(text, first);
	else
		buf_puts(text, first);
	if (others)
		buf_printf(text, "(+%zu)", others);
	cut_to_width(text, width);
	return buf_str(text);
}

static void fill_row(struct value *row, const struct listing *listing, const struct probe *probe,
		     struct buf *text)
{
	const struct usdt *first = probe->sites.items[0];

	row[ID] = value_uint(probe - listing->probes.items + 1);
	row[PID] = probe->pid ? value_uint(probe->pid) : (struct value){};
	row[PROVIDER] = value_text(first->provider);
	row[NAME] = value_text(first->name);
	row[MODULE_PATH] = value_text(first->binary->path);
	row[MODULE] = value_text(binary_name(first->binary));
	row[FUNCTION] = value_text(function_of(probe, listing->function_width, text));
	row[HITS] = probe->hits;
	row[SITES] = (struct value){};
}

static struct value describe_site(const struct usdt *usdt, struct site_values *values)
{
	struct operands operands;

	usdt_operands(usdt, &operands);
	for (size_t i = 0; i < operands.count; i++) {
		const struct operand *operand = &operands.items[i];
		struct value *fields = values->arg_fields[i];

		fields[0] = value_named(
			"type", value_text(operand->kind ? operand_type_name(operand) : NULL));
		fields[1] = value_named("operand", value_bytes(operands.source[i].text,
							       operands.source[i].len, false));
		values->args[i] = value_dict(fields, 2);
	}
	values->fields[0] = value_named("address", value_hex(usdt->address));
	values->fields[1] = value_named("function", value_text(usdt_function(usdt)));
	values->fields[2] = value_named("semaphore", usdt->semaphore ? value_hex(usdt->semaphore) :
								       value_unknown());
	values->fields[3] = value_named("args", value_list(values->args, operands.count));
	return value_dict(values->fields, ARRAY_SIZE(values->fields));
}

static void print_site(struct buf *out, const struct site_values *site)
{
	for (size_t i = 0; i < 3; i++) {
		struct value field = site->fields[i];

		if (field.kind == VALUE_TEXT)
			field = value_text(demangle(field.text, false));
		buf_printf(out, "%s%s ", i ? "  " : "      ", site->fields[i].name);
		value_put_text(out, &field);
	}
	buf_putc(out, '\n');
	for (size_t i = 0; i < site->fields[3].len; i++) {
		const struct value *type = &site->arg_fields[i][0];

		buf_printf(out, "        arg%-2zu %-7s ", i,
			   type->kind == VALUE_TEXT ? type->text : "-");
		value_put_text(out, &site->arg_fields[i][1]);
		buf_putc(out, '\n');
	}
}

static int print_probe(const struct listing *listing, struct row_type *type,
		       const struct probe *probe)
{
	size_t count = output.json || listing->shows_sites ? probe->sites.len : 0;
	struct site_values *storage = calloc(count + 1, sizeof(*storage));
	struct value *sites = calloc(count + 1, sizeof(*sites));
	int err = storage && sites ? 0 : fail_memory();
	struct value row[COLUMN_COUNT];
	struct buf text = {};

	for (size_t i = 0; !err && i < count; i++)
		sites[i] = describe_site(probe->sites.items[i], &storage[i]);
	fill_row(row, listing, probe, &text);
	row[SITES] = value_list(sites, count);
	if (!err)
		row_print(type, row);
	for (size_t i = 0; !err && !output.json && i < count; i++)
		print_site(output_buf(), &storage[i]);
	buf_free(&text);
	free(sites);
	free(storage);
	return err;
}

static const char *choose_layout(const struct listing *listing)
{
	const struct probe *first = listing->probes.items, *last = first + listing->probes.len - 1;

	if (first->hits.kind != VALUE_ABSENT)
		return "ID,HITS,PROVIDER,MODULE,FUNCTION,NAME";
	return first->pid == last->pid ? "ID,PROVIDER,MODULE,FUNCTION,NAME" :
					 "ID,PID,PROVIDER,MODULE,FUNCTION,NAME";
}

/* What the other columns leave of TABLE_WIDTH. */
static size_t room_for_function(const struct listing *listing)
{
	const size_t numbers = strlen("1000 10000000 ");
	size_t provider = 0, module = 0, name = 0, used;

	vec_for_each(probe, &listing->probes) {
		const struct usdt *first = probe->sites.items[0];

		provider = max(provider, strlen(first->provider));
		module = max(module, strlen(binary_name(first->binary)));
		name = max(name, strlen(first->name));
	}
	used = numbers + max(provider, strlen("PROVIDER")) + max(module, strlen("MODULE")) + name +
	       3;
	return used + FUNCTION_WIDTH_MIN < TABLE_WIDTH ? TABLE_WIDTH - used : FUNCTION_WIDTH_MIN;
}

int listing_print(struct listing *listing)
{
	struct row_type type = ROW_TYPE("probe", columns, NULL);
	struct value row[COLUMN_COUNT];
	struct buf text = {};
	int err = 0;

	if (!listing->probes.len)
		return 0;
	type.layout = choose_layout(listing);
	listing->function_width = room_for_function(listing);
	vec_for_each(probe, &listing->probes) {
		fill_row(row, listing, probe, &text);
		row_fit(&type, row);
	}
	vec_for_each(probe, &listing->probes) {
		err = err ?: print_probe(listing, &type, probe);
		output_has_room();
	}
	buf_free(&text);
	return err;
}

static void free_listing(void *context)
{
	struct listing *listing = context;

	vec_for_each(probe, &listing->probes)
		vec_free(&probe->sites);
	vec_free(&listing->probes);
	patterns_free(&listing->patterns);
}

struct listing *listing_new(struct session *session)
{
	static const struct consumer_type type = { .free = free_listing };
	struct listing *listing = consumer_new(session, &type, sizeof(*listing));

	if (listing)
		listing->session = session;
	return listing;
}
