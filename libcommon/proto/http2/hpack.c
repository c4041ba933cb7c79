// SPDX-License-Identifier: MIT
/*
 * HPACK numbers its dynamic table from the newest entry. So a table that was started late, or is
 * smaller than the sender's, is right as far as it goes, provided that it takes every insertion.
 *
 * The dynamic table is kept here, because libnghttp2's takes kilobytes for each connection and
 * fails on an index beyond its end. libnghttp2 supplies the static table and decodes the strings.
 */
#include "proto/http2/hpack.h"

#include <nghttp2/nghttp2.h>

/* The first bits of a representation: RFC 7541, 6. */
#define INDEXED 0x80
#define INSERTED 0x40
#define RESIZE 0x20

#define STATIC_ENTRIES 61
#define DEFAULT_SIZE 4096
#define ENTRY_OVERHEAD 32

/* The name is empty if it came from an entry that we did not see. */
struct hpack_entry {
	u32 name_len, value_len;
	char text[]; /* the name, and then the value */
};

struct field {
	struct slice name, value;
};

struct decoding {
	struct hpack *table;
	nghttp2_hd_inflater *inflater; /* for this block only; it never inserts */
	const u8 *at;
	const u8 *end;
	hpack_field_fn *found;
	void *context;
	bool has_fields;
};

/* RFC 7541, 5.1. Returns where the integer ends, or NULL if it is cut or absurd. */
static const u8 *read_integer(const u8 *at, const u8 *end, u8 mask, u64 *value)
{
	*value = *at++ & mask;
	if (*value < mask)
		return at;
	for (unsigned int shift = 0; at < end && shift < 35; shift += 7) {
		*value += (u64)(*at & 0x7f) << shift;
		if (!(*at++ & 0x80))
			return at;
	}
	return NULL;
}

static struct field field_of(const struct hpack_entry *entry)
{
	return (struct field){ { entry->text, entry->name_len },
			       { entry->text + entry->name_len, entry->value_len } };
}

/* @index is past the static table. The field is empty if we did not see it. */
static struct field look_up(const struct hpack *table, u64 index)
{
	index -= STATIC_ENTRIES;
	if (index > table->entries.len)
		return (struct field){};
	return field_of(table->entries.items[table->entries.len - index]);
}

static u32 size_of(const struct hpack_entry *entry)
{
	return ENTRY_OVERHEAD + entry->name_len + entry->value_len;
}

static void evict(struct hpack *table, u32 max_size)
{
	struct hpack_entry **entries = table->entries.items;
	size_t count = 0;

	for (; table->size > max_size; count++) {
		table->size -= size_of(entries[count]);
		free(entries[count]);
	}
	table->entries.len -= count;
	if (count)
		memmove(entries, entries + count, table->entries.len * sizeof(void *));
}

/* The name may be that of an entry that this evicts, so it is copied first. */
static bool insert(struct hpack *table, struct field field)
{
	struct hpack_entry *entry = malloc(sizeof(*entry) + field.name.len + field.value.len);

	if (!entry || vec_push(&table->entries, entry)) {
		free(entry);
		return false;
	}
	entry->name_len = field.name.len;
	entry->value_len = field.value.len;
	memcpy(entry->text, field.name.data ?: "", field.name.len);
	memcpy(entry->text + field.name.len, field.value.data, field.value.len);
	table->size += size_of(entry);
	evict(table, table->is_resized ? table->max_size : DEFAULT_SIZE);
	return true;
}

/*
 * Has libnghttp2 decode a field that starts with @head and, if that is not all, goes on at job->at.
 */
static bool inflate_field(struct decoding *job, const u8 *head, size_t len, struct field *field)
{
	nghttp2_nv pair;
	int flags;
	ssize_t used = nghttp2_hd_inflate_hd2(job->inflater, &pair, &flags, head, len, 0);

	if (used >= 0 && !(flags & NGHTTP2_HD_INFLATE_EMIT)) {
		used = nghttp2_hd_inflate_hd2(job->inflater, &pair, &flags, job->at,
					      job->end - job->at, 0);
		job->at += max(used, 0);
	}
	if (used < 0 || !(flags & NGHTTP2_HD_INFLATE_EMIT))
		return false;
	*field = (struct field){ { (char *)pair.name, pair.namelen },
				 { (char *)pair.value, pair.valuelen } };
	return true;
}

static bool read_indexed(struct decoding *job, u64 index, struct field *field)
{
	if (index <= STATIC_ENTRIES)
		return inflate_field(job, &(u8){ INDEXED | index }, 1, field);
	*field = look_up(job->table, index);
	return true;
}

/* libnghttp2 gets it as a literal without indexing, and a static name in place of a dynamic one. */
static bool read_literal(struct decoding *job, u64 name_index, struct field *field)
{
	const u8 index = min(name_index, STATIC_ENTRIES),
		 head[] = { min(index, 0x0f), index - 0x0f };

	if (!inflate_field(job, head, index < 0x0f ? 1 : 2, field))
		return false;
	if (name_index > STATIC_ENTRIES)
		field->name = look_up(job->table, name_index).name;
	return true;
}

static bool decode_next(struct decoding *job)
{
	const u8 first = *job->at;
	u8 mask = first & INDEXED ? 0x7f : first & INSERTED ? 0x3f : first & RESIZE ? 0x1f : 0x0f;
	u8 kind = first & ~mask;
	struct field field;
	u64 number;

	job->at = read_integer(job->at, job->end, mask, &number);
	if (!job->at)
		return false;
	if (kind == RESIZE) {
		job->table->is_resized = true;
		job->table->max_size = min(number, HPACK_TABLE_MAX);
		evict(job->table, job->table->max_size);
		return !job->has_fields;
	}
	if (!(kind == INDEXED ? read_indexed : read_literal)(job, number, &field))
		return false;
	job->has_fields = true;
	if (field.name.len)
		job->found(job->context, field.name, field.value);
	return kind != INSERTED || insert(job->table, field);
}

bool hpack_decode(struct hpack *hpack, struct slice block, hpack_field_fn *found, void *context)
{
	const u8 *bytes = (const u8 *)block.data;
	struct decoding job = { hpack, .found = found, .context = context };
	bool is_valid = true;

	if (!block.len)
		return true;
	if (nghttp2_hd_inflate_new(&job.inflater))
		return false;
	for (job.at = bytes, job.end = bytes + block.len; is_valid && job.at < job.end;)
		is_valid = decode_next(&job);
	nghttp2_hd_inflate_del(job.inflater);
	return is_valid;
}

void hpack_forget(struct hpack *hpack)
{
	evict(hpack, 0);
	vec_free(&hpack->entries);
	hpack->is_resized = false;
}
