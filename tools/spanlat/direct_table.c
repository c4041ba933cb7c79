// SPDX-License-Identifier: MIT
#include "direct_table.h"

#include <unistd.h>

#include "report/hist.h"
#include "util/log.h"

#define NAMES 256
#define NAME_TEXT_MAX 128
#define NAME_IS_WRITTEN 2
#define CPUS 64
#define BLOCKS 2048
#define OCTAVES 36

struct name {
	u32 state, length;
	char text[NAME_TEXT_MAX];
	u32 blocks[CPUS];
};

struct head {
	u64 created_at, dropped, unused[6];
	struct name names[NAMES];
};

struct block {
	u64 octaves, sum, unused[6];
	u64 cells[OCTAVES][CELLS_PER_PAGE];
};

_Static_assert(sizeof(struct head) + BLOCKS * sizeof(struct block) == DIRECT_TABLE_SIZE,
	       "the layout is fixed");

struct seen {
	u64 sum;  /* that has been passed on */
	u64 look; /* the number of the last one, so that a block counts for one name only */
	struct hist counts;
};

struct taking {
	struct direct_table *table;
	int (*take)(const struct value *name, const struct cell_count *cell);
	struct value name;
	u64 look;
};

static bool read_at(const struct direct_table *table, void *to, size_t size, size_t offset)
{
	return pread(table->fd, to, size, (off_t)offset) == (ssize_t)size;
}

u64 direct_table_created_at(const struct direct_table *table)
{
	u64 time;

	return read_at(table, &time, sizeof(time), offsetof(struct head, created_at)) ? time : 0;
}

/* A count that has gone down is taken to stand still. */
static int find_gains(const struct direct_table *table, size_t at, struct seen *seen,
		      struct hist *gains)
{
	u64 octaves = 0, cells[CELLS_PER_PAGE];
	int err = 0;

	read_at(table, &octaves, sizeof(octaves), at);
	for (u32 octave = 0; octave < OCTAVES; octave++) {
		if (!(octaves >> octave & 1) ||
		    !read_at(table, cells, sizeof(cells),
			     at + offsetof(struct block, cells) + octave * sizeof(cells)))
			continue;
		for (u32 i = 0; !err && i < CELLS_PER_PAGE; i++) {
			u64 before = seen->counts.pages[octave] ? seen->counts.pages[octave][i] : 0;
			u64 low = cell_low(octave * CELLS_PER_PAGE + i);
			const struct cell_count gain = { cells[i] - before, 0, low, low };

			if (cells[i] > before)
				err = hist_add_cell(&seen->counts, &gain) ?:
					      hist_add_cell(gains, &gain);
		}
	}
	return err;
}

/*
 * The block has one sum for all its cells. What that has beyond their low edges is handed out as
 * far as they can hold it; the rest is of spans whose cells the next look will find.
 */
static int pass_on(const struct taking *taking, const struct hist *gains, u64 sum,
		   struct seen *seen)
{
	u64 spare, count;
	int err = 0;

	seen->sum += (u64)gains->sum;
	spare = sum > seen->sum ? sum - seen->sum : 0;
	for (u32 cell = 0; !err && (count = hist_next(gains, &cell)); cell++) {
		u64 excess = min(spare, count * (cell_last(cell) - cell_low(cell)));

		spare -= excess;
		seen->sum += excess;
		if (taking->take)
			err = taking->take(&taking->name,
					   &(struct cell_count){ count, excess, cell_low(cell),
								 cell_last(cell) });
	}
	return err;
}

static int take_block(const struct taking *taking, u32 number)
{
	size_t at = sizeof(struct head) + number * sizeof(struct block);
	struct seen *seen =
		map_ensure(&taking->table->blocks, &number, sizeof(number), sizeof(*seen));
	struct hist gains = {};
	u64 sum = 0;
	int err;

	if (!seen || seen->look == taking->look)
		return seen ? 0 : fail_memory();
	seen->look = taking->look;
	err = find_gains(taking->table, at, seen, &gains);
	/* After the cells, because a span is added to it before them. */
	read_at(taking->table, &sum, sizeof(sum), at + offsetof(struct block, sum));
	err = err ?: pass_on(taking, &gains, sum, seen);
	hist_clear(&gains);
	return err;
}

int direct_table_take(struct direct_table *table,
		      int (*take)(const struct value *name, const struct cell_count *cell),
		      u64 *dropped)
{
	static struct head head;
	static u64 looks;
	struct taking taking = { table, take, .look = ++looks };
	int err = 0;

	if (!read_at(table, &head, sizeof(head), 0))
		return 0;
	*dropped += head.dropped > table->dropped ? head.dropped - table->dropped : 0;
	table->dropped = max(table->dropped, head.dropped);
	array_for_each(name, head.names) {
		taking.name = value_bytes(name->text, min(name->length, NAME_TEXT_MAX),
					  name->length > NAME_TEXT_MAX);
		for (size_t cpu = 0; !err && name->state == NAME_IS_WRITTEN && cpu < CPUS; cpu++)
			err = name->blocks[cpu] - 1 < BLOCKS ?
				      take_block(&taking, name->blocks[cpu] - 1) :
				      0;
	}
	return err;
}

void direct_table_close(struct direct_table *table)
{
	map_for_each(struct seen, seen, &table->blocks)
		hist_clear(&seen->counts);
	map_free(&table->blocks);
	close(table->fd);
}
