// SPDX-License-Identifier: MIT
/* Reads a folded file, and matches a new profile's frames with its frames. */
#include "profile/baseline.h"

#include <ctype.h>
#include <math.h>

#include "profile/formats.h"
#include "profile/summary.h"
#include "util/vec.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WEIGHT_MAX (1ULL << 62)
#define CHANGES_SHOWN 10
#define CHANGE_LEAST 0.5 /* percentage points */
#define NAME_WIDTH 54

struct reader {
	struct baseline *baseline;
	const char *path;
	u64 line_number;
	struct buf line;
	VEC(const struct frame *) frames;
	bool is_full;
};

/* A function's share of own time, in percent. */
struct shares {
	const struct frame *frame; /* the new profile's, if it has one */
	double before, after;
};

static int fail_line(const struct reader *reader, const char *problem)
{
	return fail(EINVAL, "line %llu of %s %s; give a file that --format folded wrote",
		    reader->line_number, reader->path, problem);
}

/* Returns 1, or 0 at the end of the file. Unlike getline(), it has a limit. */
static int read_line(struct reader *reader, FILE *file)
{
	int c;

	reader->line_number++;
	reader->line.len = 0;
	while ((c = getc_unlocked(file)) != EOF && c != '\n' && c != '\r') {
		if (!c)
			return fail_line(reader, "is not UTF-8 text");
		if (reader->line.len == FOLDED_LINE_MAX)
			return fail_line(reader, "is too long");
		buf_putc(&reader->line, (char)c);
	}
	if (c == '\r' && (c = getc_unlocked(file)) != '\n')
		ungetc(c, file);
	if (ferror(file))
		return fail(errno, "cannot read %s: %m; check the path", reader->path);
	if (reader->line.failed)
		return fail_memory();
	return c != EOF || reader->line.len;
}

static char *trim_end(const char *start, char *end)
{
	while (end > start && isblank((u8)end[-1]))
		end--;
	*end = '\0';
	return end;
}

/* @stack has the outermost frame first. */
static int add_stack(struct reader *reader, char *stack, u64 weight)
{
	struct baseline *baseline = reader->baseline;
	char *separator;

	reader->frames.len = 0;
	while ((separator = strrchr(stack, ';'))) {
		if (reader->frames.len == 2 * (size_t)STACK_FRAMES_MAX)
			return fail_line(reader, "has too many frames");
		if (vec_push(&reader->frames,
			     frame_get(&baseline->names, FRAME_NATIVE, separator + 1)))
			return -ENOMEM;
		*separator = '\0';
	}
	reader->is_full |= !profile_add_path(&baseline->profile,
					     frame_get(&baseline->names, FRAME_NATIVE, stack),
					     reader->frames.items, reader->frames.len, weight);
	return 0;
}

static int parse_line(struct reader *reader)
{
	char *start, *end, *digits;
	u64 weight;

	if (!reader->line.len)
		return 0;
	start = reader->line.data;
	end = trim_end(start, start + reader->line.len);
	if (starts_with(start, BYTE_ORDER_MARK))
		start += strlen(BYTE_ORDER_MARK);
	if (start == end)
		return 0;
	for (digits = end; digits > start && isdigit((u8)digits[-1]);)
		digits--;
	if (digits == end || digits == start || !isblank((u8)digits[-1]))
		return fail_line(reader, "is not a stack, a space and a whole number");
	weight = strtoull(digits, NULL, 10);
	if (weight > WEIGHT_MAX - reader->baseline->profile.root.weight)
		return fail_line(reader, "has too large a number");
	trim_end(start, digits - 1);
	return weight ? add_stack(reader, start, weight) : 0;
}

int baseline_read(struct baseline *baseline, FILE *file, const char *path)
{
	struct reader reader = { baseline, path };
	int err;

	while ((err = read_line(&reader, file)) > 0 && !(err = parse_line(&reader)))
		;
	buf_free(&reader.line);
	vec_free(&reader.frames);
	if (!err && !baseline->profile.root.weight)
		return fail(EINVAL, "%s has no samples; give a file that --format folded wrote",
			    path);
	if (!err && reader.is_full)
		log_warn("%s has too many stacks; some will be drawn as new", path);
	return err;
}

/* The baseline's frame for one of a new profile. */
static const struct frame *translate(struct baseline *baseline, const struct frame *frame)
{
	struct buf name = {};

	folded_put_name(&name, frame);
	frame = frame_get(&baseline->names, FRAME_NATIVE, buf_str(&name));
	buf_free(&name);
	return frame;
}

const struct node *baseline_child(struct baseline *baseline, const struct node *parent,
				  const struct frame *frame)
{
	return parent ? profile_child(&baseline->profile, parent, translate(baseline, frame)) :
			NULL;
}

static void add_shares(struct baseline *baseline, struct map *changes,
		       const struct profile *profile)
{
	bool is_new = profile != &baseline->profile;

	map_for_each(struct node, node, &profile->nodes) {
		double share = 100.0 * (double)node->self / (double)profile->root.weight;
		const struct frame *key = node->frame;
		struct shares *change;

		if (!node->self)
			continue;
		if (is_new)
			key = translate(baseline, key);
		change = map_ensure(changes, &key, sizeof(void *), sizeof(*change));
		if (!change)
			continue;
		change->frame = node->frame;
		*(is_new ? &change->after : &change->before) += share;
	}
}

static double size_of(const struct shares *change)
{
	return fabs(change->after - change->before);
}

/* A function that is gone has only its folded name, in which a script's path follows a space. */
static void put_name(struct buf *out, const struct shares *change)
{
	struct frame frame = *change->frame;
	char *name = strdupa(frame.function), *path = strstr(name, " /");

	if (change->after == 0) {
		frame.function = name;
		if (ends_with(name, "_[k]"))
			frame.kind = FRAME_KERNEL;
		if (ends_with(name, "_[k]") || ends_with(name, "_[j]"))
			name[strlen(name) - strlen("_[j]")] = '\0';
		if (path) {
			*path = '\0';
			frame.file = path + 1;
		}
	}
	summary_put_name(out, &frame, NAME_WIDTH);
}

void baseline_print_changes(struct baseline *baseline, const struct profile *profile)
{
	struct map changes = {};
	struct buf name = {};
	size_t shown = 0;

	add_shares(baseline, &changes, &baseline->profile);
	add_shares(baseline, &changes, profile);
	for (; changes.len && shown < CHANGES_SHOWN; shown++) {
		struct shares *largest = map_oldest(&changes);

		map_for_each(struct shares, change, &changes)
			largest = size_of(change) > size_of(largest) ? change : largest;
		if (size_of(largest) < CHANGE_LEAST)
			break;
		if (!shown)
			log_line("%7s %7s %8s  %s", "BEFORE", "SELF", "CHANGE", "FUNCTION");
		name.len = 0;
		put_name(&name, largest);
		log_line("%6.1f%% %6.1f%% %+8.1f  %s", largest->before, largest->after,
			 largest->after - largest->before, buf_str(&name));
		map_remove(&changes, largest);
	}
	if (!shown)
		log_line("No function's share has changed by %.1f points", CHANGE_LEAST);
	map_free(&changes);
	buf_free(&name);
}

void baseline_free(struct baseline *baseline)
{
	profile_free(&baseline->profile);
	frames_free(&baseline->names);
}
