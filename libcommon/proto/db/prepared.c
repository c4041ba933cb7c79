// SPDX-License-Identifier: MIT
/* The tables of prepared statements, and the texts that they share. */
#include "proto/db/prepared.h"

#include "util/list.h"

#define ENTRY_OVERHEAD 128 /* roughly what a value, its map and malloc() add to a key */

/* Its key in @texts is the text itself. */
struct shared_text {
	size_t references;
};

struct name {
	struct list link; /* in @all_names */
	struct prepared_table *table;
	struct shared_text *text;
	bool is_cut;
};

static struct map texts;
static struct list all_names = { &all_names, &all_names }; /* least recently used first */
static size_t used_bytes;

static size_t cost_of(const void *entry)
{
	size_t key_size;

	map_key(entry, &key_size);
	return ENTRY_OVERHEAD + key_size;
}

static void remove_entry(struct map *map, void *entry)
{
	used_bytes -= cost_of(entry);
	map_remove(map, entry);
	if (!map->len)
		map_free(map);
}

/* Returns NULL when memory runs out. */
static struct shared_text *hold_text(const struct buf *bytes)
{
	struct shared_text *text = map_ensure(&texts, bytes->data ?: "", bytes->len, sizeof(*text));

	if (text && !text->references++)
		used_bytes += cost_of(text);
	return text;
}

static void release_text(struct shared_text *text)
{
	if (text && !--text->references)
		remove_entry(&texts, text);
}

static void remove_name(struct name *name)
{
	release_text(name->text);
	list_remove(&name->link);
	remove_entry(&name->table->names, name);
}

static void touch(struct name *name)
{
	map_touch(&name->table->names, name);
	list_append(&all_names, &name->link);
}

void prepared_add(struct prepared_table *table, const void *key, size_t key_size,
		  const struct query *query)
{
	struct name *name = map_ensure(&table->names, key, key_size, sizeof(*name));
	struct shared_text *old;

	if (!name)
		return;
	if (!name->table) {
		name->table = table;
		list_init(&name->link);
		used_bytes += cost_of(name);
	}
	touch(name);
	old = name->text;
	name->text = hold_text(&query->statement);
	name->is_cut = query->statement_cut;
	release_text(old);
	if (!name->text)
		remove_name(name);

	if (table->names.len > PREPARED_MAX)
		remove_name(map_oldest(&table->names));
	while (used_bytes > PREPARED_BYTES)
		remove_name(list_item(all_names.next, struct name, link));
}

bool prepared_describe(struct prepared_table *table, const void *key, size_t key_size,
		       struct query *query)
{
	struct name *name = map_find(&table->names, key, key_size);
	struct slice text;

	if (!name)
		return false;
	touch(name);
	text.data = map_key(name->text, &text.len);
	query_add_text(query, text);
	query->statement_cut |= name->is_cut;
	return true;
}

void prepared_remove(struct prepared_table *table, const void *key, size_t key_size)
{
	struct name *name = map_find(&table->names, key, key_size);

	if (name)
		remove_name(name);
}

void prepared_free(struct prepared_table *table)
{
	while (table->names.len)
		remove_name(map_oldest(&table->names));
	map_free(&table->names);
}
