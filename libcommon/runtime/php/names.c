// SPDX-License-Identifier: MIT
/*
 * A name comes from the sample's copy, or else from the process. By then the process may have
 * reused that memory, so what is read must match the checksum that the walker took.
 */
#include "runtime/php/names.h"

#include <stdio.h>

#define TEXT_MAX 4096
#define ANY_CHECKSUM (1ULL << 32)
#define ADDRESS_MASK ((1ULL << PHP_COPY_SHIFT) - 1)

struct string {
	struct php_string_header header;
	char text[TEXT_MAX + 1];
};

/* Forked workers have the same addresses, so they share entries. */
struct function_key {
	u64 addresses[PHP_STRINGS];
	u64 checksum;
};

/* PHP's hash of strings: Bernstein's, with the top bit set. */
static u64 hash_text(const struct string *string)
{
	u64 hash = 5381;

	for (size_t i = 0; i < string->header.length; i++)
		hash = hash * 33 + string->text[i];
	return hash | 1ULL << 63;
}

static u32 hash_tail(const struct string *string)
{
	const char *end = (const char *)string + sizeof(string->header) + string->header.length;
	u32 hash = 0;
	u64 word;

	for (size_t i = 0; i < PHP_TAIL_WORDS && i * sizeof(word) < string->header.length; i++) {
		memcpy(&word, end - (i + 1) * sizeof(word), sizeof(word));
		hash = php_mix(hash, word);
	}
	return hash;
}

static bool read_copy(const struct sample *sample, size_t offset, struct string *string)
{
	const char *copy = (const char *)sample->script + offset;

	if (offset < sample->script_count * sizeof(struct php_frame) || offset > PHP_COPIES_END)
		return false;
	memcpy(string, copy, PHP_COPY_MAX);
	return string->header.length <= PHP_COPY_MAX - sizeof(string->header);
}

/* A freed string can keep its header while its text is overwritten. */
static bool read_original(const struct memory *memory, u64 address, struct string *string)
{
	return memory_read(memory, address, &string->header, sizeof(string->header)) &&
	       string->header.length <= TEXT_MAX &&
	       memory_read(memory, address + sizeof(string->header), string->text,
			   string->header.length) &&
	       (!string->header.hash || hash_text(string) == string->header.hash);
}

static const struct frame *read_frame(const struct php_source *source,
				      const struct php_frame *frame, u32 line)
{
	struct string strings[PHP_STRINGS];
	char name[2 * TEXT_MAX + sizeof("::")];
	const char *class = strings[PHP_CLASS].text;
	u32 checksum = 0;

	for (size_t i = 0; i < PHP_STRINGS; i++) {
		struct string *string = &strings[i];
		u64 word = frame->strings[i];

		*string->text = '\0';
		if (!word)
			continue;
		if (!read_copy(source->sample, word >> PHP_COPY_SHIFT, string) &&
		    !read_original(&source->memory, word & ADDRESS_MASK, string))
			return NULL;
		string->text[string->header.length] = '\0';
		if (word >> PHP_COPY_SHIFT == PHP_UNREAD)
			continue;
		if (!string->header.hash)
			string->header.hash = hash_tail(string);
		checksum = php_mix(php_mix(checksum, string->header.length), string->header.hash);
	}
	if (checksum != frame->checksum)
		return NULL;
	/* An anonymous class's name has a NUL after "class@anonymous", and so ends there. */
	snprintf(name, sizeof(name), "%s%s%s", class, *class ? "::" : "",
		 *strings[PHP_FUNCTION].text ? strings[PHP_FUNCTION].text : "{main}");
	return frame_get_at(source->frames, FRAME_PHP, name, strings[PHP_FILE].text, line);
}

static void remember(struct map *functions, const struct function_key *key,
		     const struct frame *frame)
{
	const struct frame **entry;

	if (functions->len >= PHP_NAMES_MAX)
		map_remove(functions, map_oldest(functions));
	entry = map_ensure(functions, key, sizeof(*key), sizeof(const struct frame *));
	if (entry)
		*entry = frame;
}

static const struct frame *recall(const struct php_source *source, const struct function_key *key,
				  u32 line)
{
	const struct frame **known = map_find(&source->names->functions, key, sizeof(*key)), *named;

	if (!known)
		return NULL;
	map_touch(&source->names->functions, known);
	named = *known;
	return named->line == line ? named :
				     frame_get_at(source->frames, named->kind, named->function,
						  named->file, line);
}

const struct frame *php_name(const struct php_source *source, const struct php_frame *frame,
			     u32 line)
{
	struct function_key key = { .checksum = frame->checksum };
	const struct frame *named;
	bool has_unread = false;

	for (size_t i = 0; i < PHP_STRINGS; i++) {
		key.addresses[i] = frame->strings[i] & ADDRESS_MASK;
		has_unread |= frame->strings[i] >> PHP_COPY_SHIFT == PHP_UNREAD;
	}
	named = recall(source, &key, line);
	if (named)
		return named;
	named = read_frame(source, frame, line);
	if (named)
		remember(&source->names->functions, &key, named);
	/* If that worker has exited, another has seen the same names at those shared addresses. */
	key.checksum = ANY_CHECKSUM;
	if (named)
		remember(&source->names->functions, &key, named);
	else if (has_unread)
		named = recall(source, &key, line);
	return named ?: frame_get(source->frames, FRAME_UNKNOWN, "[PHP]");
}

void php_names_free(void *names)
{
	map_free(&((struct php_names *)names)->functions);
}
