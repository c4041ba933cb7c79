// SPDX-License-Identifier: MIT
/*
 * Writes a profile for pprof: the Profile message of its profile.proto, compressed by gzip.
 *
 * Protocol buffers allow fields in any order, so each string, function and location is written
 * when it is first used, and the message is never held whole.
 */
#include <zlib.h>

#include "profile/formats.h"
#include "report/output.h"
#include "util/clock.h"
#include "util/escape.h"
#include "util/log.h"

#define WIRE_VARINT 0
#define WIRE_BYTES 2
#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way to ask for a gzip header */
#define GZIP_MEMORY_LEVEL 8
#define CHUNK_SIZE (16 << 10)
#define ONLY_MAPPING 1

/* The field numbers of each message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

struct writer {
	const struct profile *profile;
	struct buf fields; /* of the Profile, not yet compressed */
	z_stream gzip;
	struct map strings, functions, locations; /* the number of each */
	bool failed;
};

static void put_varint(struct buf *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		buf_putc(out, (char)(value | 0x80));
	buf_putc(out, (char)value);
}

static void put_number(struct buf *out, unsigned int field, u64 value)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

/* Appends a string, a message or a packed list, and frees @bytes. */
static void put_bytes(struct buf *out, unsigned int field, struct buf *bytes)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, bytes->len);
	buf_add(out, bytes->data, bytes->len);
	out->failed |= bytes->failed;
	buf_free(bytes);
}

/* Numbers the keys of @map from 1. Returns whether @key is new. */
static bool assign_id(struct writer *writer, struct map *map, const void *key, size_t size, u64 *id)
{
	u64 *entry = map_ensure(map, key, size, sizeof(*entry));
	bool is_new = entry && !*entry;

	writer->failed |= !entry;
	if (is_new)
		*entry = map->len;
	*id = entry ? *entry : 0;
	return is_new;
}

/* Strings must be UTF-8, and pprof prints them to terminals, so they are escaped. */
static u64 string_index(struct writer *writer, const char *text)
{
	struct buf escaped = {};
	u64 id;

	if (assign_id(writer, &writer->strings, text, strlen(text), &id)) {
		escape_text(&escaped, text, strlen(text));
		put_bytes(&writer->fields, PROFILE_STRING, &escaped);
	}
	return id - 1;
}

/* It has no system name: pprof would "demangle" that, and make "" of "<module>". */
static u64 function_id(struct writer *writer, const struct frame *frame)
{
	const u64 key[] = {
		string_index(writer, frame->function),
		string_index(writer, frame->kind == FRAME_KERNEL ? "[kernel]" : frame->file),
	};
	struct buf function = {};
	u64 id;

	if (assign_id(writer, &writer->functions, key, sizeof(key), &id)) {
		put_number(&function, FUNCTION_ID, id);
		put_number(&function, FUNCTION_NAME, key[0]);
		put_number(&function, FUNCTION_FILE, key[1]);
		put_bytes(&writer->fields, PROFILE_FUNCTION, &function);
	}
	return id;
}

static u64 location_id(struct writer *writer, const struct frame *frame)
{
	struct buf location = {}, line = {};
	u64 id;

	if (assign_id(writer, &writer->locations, &frame, sizeof(void *), &id)) {
		put_number(&line, LINE_FUNCTION, function_id(writer, frame));
		put_number(&line, LINE_NUMBER, frame->line);
		put_number(&location, LOCATION_ID, id);
		put_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
		put_bytes(&location, LOCATION_LINE, &line);
		put_bytes(&writer->fields, PROFILE_LOCATION, &location);
	}
	return id;
}

static void put_type(struct writer *writer, unsigned int field, const char *name, const char *unit)
{
	struct buf type = {};

	put_number(&type, TYPE_NAME, string_index(writer, name));
	put_number(&type, TYPE_UNIT, string_index(writer, unit));
	put_bytes(&writer->fields, field, &type);
}

static void put_header(struct writer *writer, const char *title)
{
	static const char *const types[] = {
		[MEASURE_SAMPLES] = "cpu", [MEASURE_OFF_CPU] = "off_cpu", [MEASURE_WALL] = "wall"
	};
	const struct profile *profile = writer->profile;
	struct buf *out = &writer->fields, mapping = {};

	string_index(writer, ""); /* must be the first */
	if (profile->measure == MEASURE_SAMPLES)
		put_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_type(writer, PROFILE_SAMPLE_TYPE, types[profile->measure], "nanoseconds");
	put_type(writer, PROFILE_PERIOD_TYPE, types[profile->measure], "nanoseconds");
	put_number(out, PROFILE_PERIOD, profile_nanoseconds(profile, 1));
	put_number(out, PROFILE_TIME, clock_to_wall(profile->start));
	put_number(out, PROFILE_DURATION, profile->duration);
	put_number(out, PROFILE_COMMENT, string_index(writer, title));

	/* It tells readers that the names are complete, so that they look for no binary. */
	put_number(&mapping, MAPPING_ID, ONLY_MAPPING);
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_number(&mapping, MAPPING_HAS_FILES, true);
	put_number(&mapping, MAPPING_HAS_LINES, true);
	put_bytes(out, PROFILE_MAPPING, &mapping);
}

/* The thread's name, which is the outermost node, becomes a label. */
static void put_sample(struct writer *writer, const struct node *leaf)
{
	struct buf sample = {}, locations = {}, values = {}, label = {};
	const struct node *node = leaf;

	for (; node_parent(node)->frame; node = node_parent(node))
		put_varint(&locations, location_id(writer, node->frame));
	if (node == leaf)
		put_varint(&locations, location_id(writer, node->frame));
	if (writer->profile->measure == MEASURE_SAMPLES)
		put_varint(&values, leaf->self);
	put_varint(&values, profile_nanoseconds(writer->profile, leaf->self));
	put_number(&label, LABEL_KEY, string_index(writer, "thread"));
	put_number(&label, LABEL_TEXT,
		   string_index(writer, *node->frame->name ? node->frame->name : "-"));
	put_bytes(&sample, SAMPLE_LOCATIONS, &locations);
	put_bytes(&sample, SAMPLE_VALUES, &values);
	put_bytes(&sample, SAMPLE_LABEL, &label);
	put_bytes(&writer->fields, PROFILE_SAMPLE, &sample);
}

static void compress_fields(struct writer *writer, int flush)
{
	z_stream *gzip = &writer->gzip;
	u8 chunk[CHUNK_SIZE];

	gzip->next_in = (u8 *)writer->fields.data;
	gzip->avail_in = writer->fields.len;
	do {
		gzip->next_out = chunk;
		gzip->avail_out = sizeof(chunk);
		deflate(gzip, flush);
		buf_add(output_buf(), chunk, sizeof(chunk) - gzip->avail_out);
		output_wait_for_room();
	} while (!gzip->avail_out);
	writer->fields.len = 0;
}

int write_pprof(const struct profile *profile, const char *title)
{
	struct writer writer = { profile };

	if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return fail_memory();
	put_header(&writer, title);
	map_for_each(struct node, node, &profile->nodes) {
		if (node->self)
			put_sample(&writer, node);
		if (writer.fields.len >= CHUNK_SIZE)
			compress_fields(&writer, Z_NO_FLUSH);
	}
	compress_fields(&writer, Z_FINISH);
	writer.failed |= writer.fields.failed;
	deflateEnd(&writer.gzip);
	buf_free(&writer.fields);
	map_free(&writer.strings);
	map_free(&writer.functions);
	map_free(&writer.locations);
	return writer.failed ? fail_memory() : 0;
}
