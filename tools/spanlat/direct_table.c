// SPDX-License-Identifier: MIT
/* Reads the table in which a process counts its spans, and finds what is new in it. */
#include "direct_table.h"

#include <unistd.h>

#include "report/hist.h"
#include "util/log.h"

_Static_assert(PK_I_CELLS == CELLS_PER_PAGE, "an octave of the table is a page of a histogram");

/* What has been reported of one block. */
struct reported {
	u64 sum;
	u64 pass; /* the last one that read it, so that a block counts for one name only */
	struct hist counts;
};

/* One call of direct_table_take(). */
struct pass {
	struct direct_table *table;
	int (*take)(void *context, const struct value *name, const struct cell_count *cell);
	void *context;
	struct value name; /* of the span whose blocks are being read */
};

static bool read_at(const struct direct_table *table, void *to, size_t size, size_t offset)
{
	return pread(table->fd, to, size, (off_t)offset) == (ssize_t)size;
}

u64 direct_table_created_at(const struct direct_table *table)
{
	u64 time;

	return read_at(table, &time, sizeof(time), offsetof(struct pk_i_table, created_at)) ? time :
											      0;
}

/* Adds to @gains how much each cell of the block at @at has grown. A decrease is ignored. */
static int find_gains(const struct direct_table *table, size_t at, struct reported *reported,
		      struct hist *gains)
{
	u64 octaves = 0, cells[CELLS_PER_PAGE];
	int err = 0;

	read_at(table, &octaves, sizeof(octaves), at + offsetof(struct pk_i_block, octaves));
	for (u32 octave = 0; octave < PK_I_OCTAVES; octave++) {
		if (!(octaves >> octave & 1) ||
		    !read_at(table, cells, sizeof(cells),
			     at + offsetof(struct pk_i_block, cells) + octave * sizeof(cells)))
			continue;
		for (u32 i = 0; !err && i < CELLS_PER_PAGE; i++) {
			u64 before = reported->counts.pages[octave] ?
					     reported->counts.pages[octave][i] :
					     0;
			u64 low = cell_low(octave * CELLS_PER_PAGE + i);
			const struct cell_count gain = { cells[i] - before, 0, low, low };

			if (cells[i] > before)
				err = hist_add_cell(&reported->counts, &gain) ?:
					      hist_add_cell(gains, &gain);
		}
	}
	return err;
}

/*
 * A block has one sum for all its cells, while @take wants each cell's excess over its low edge.
 * The sum's total excess is spread over the cells, as far as each is wide. Any remainder belongs to
 * spans that ended during this pass, and is reported with them in the next.
 */
static int report_gains(const struct pass *pass, const struct hist *gains, u64 sum,
			struct reported *reported)
{
	u64 spare, count;
	int err = 0;

	reported->sum += (u64)gains->sum;
	spare = sum > reported->sum ? sum - reported->sum : 0;
	for (u32 cell = 0; !err && (count = hist_next(gains, &cell)); cell++) {
		u64 excess = min(spare, count * (cell_last(cell) - cell_low(cell)));

		spare -= excess;
		reported->sum += excess;
		if (pass->take)
			err = pass->take(pass->context, &pass->name,
					 &(struct cell_count){ count, excess, cell_low(cell),
							       cell_last(cell) });
	}
	return err;
}

static int take_block(const struct pass *pass, u32 number)
{
	size_t at = offsetof(struct pk_i_table, blocks) + number * sizeof(struct pk_i_block);
	struct reported *reported =
		map_ensure(&pass->table->blocks, &number, sizeof(number), sizeof(*reported));
	struct hist gains = {};
	u64 sum = 0;
	int err;

	if (!reported || reported->pass == pass->table->passes)
		return reported ? 0 : fail_memory();
	reported->pass = pass->table->passes;
	err = find_gains(pass->table, at, reported, &gains);
	/* Read last: the process adds a span to the sum first, so it covers all of @gains. */
	read_at(pass->table, &sum, sizeof(sum), at + offsetof(struct pk_i_block, sum));
	err = err ?: report_gains(pass, &gains, sum, reported);
	hist_clear(&gains);
	return err;
}

static int take_name(struct pass *pass, const struct pk_i_name *name)
{
	int err = 0;

	pass->name = value_bytes(name->text, min(name->length, PK_I_NAME_MAX),
				 name->length > PK_I_NAME_MAX);
	array_for_each(block, name->blocks) {
		if (!err && *block && *block <= PK_I_BLOCKS)
			err = take_block(pass, *block - 1);
	}
	return err;
}

int direct_table_take(struct direct_table *table,
		      int (*take)(void *context, const struct value *name,
				  const struct cell_count *cell),
		      void *context, u64 *dropped)
{
	struct pk_i_name names[PK_I_NAMES];
	struct pass pass = { table, take, context };
	u64 all_dropped;
	int err = 0;

	if (!read_at(table, &all_dropped, sizeof(all_dropped),
		     offsetof(struct pk_i_table, dropped)) ||
	    !read_at(table, names, sizeof(names), offsetof(struct pk_i_table, names)))
		return 0;
	if (all_dropped > table->dropped) {
		*dropped += all_dropped - table->dropped;
		table->dropped = all_dropped;
	}
	table->passes++;
	array_for_each(name, names) {
		if (!err && name->state == PK_I_WRITTEN)
			err = take_name(&pass, name);
	}
	return err;
}

void direct_table_close(struct direct_table *table)
{
	map_for_each(struct reported, reported, &table->blocks)
		hist_clear(&reported->counts);
	map_free(&table->blocks);
	close(table->fd);
}
