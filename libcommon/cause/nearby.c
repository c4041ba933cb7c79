// SPDX-License-Identifier: MIT
/* A sample in any other library, such as a logger, is not used: it could name a wrong line. */
#include "cause/nearby.h"

#include "util/glob.h"

#define TURNS_SEARCHED_MAX 256
#define NEARBY_NS 2000000ULL

/* A library frame that shows a wait of that kind being begun. */
static const struct {
	enum wait_kind kind;
	const char *file, *function;
} beginnings[] = {
	{ WAIT_FOR_TIMER, "*", "setTimeout" },
	{ WAIT_FOR_TIMER, "*", "sleep" },

	{ WAIT_FOR_THREAD, "node:*fs*", "*" },
	{ WAIT_FOR_THREAD, "node:*crypto*", "*" },
	{ WAIT_FOR_THREAD, "node:*dns*", "*" },
	{ WAIT_FOR_THREAD, "node:zlib", "*" },
	{ WAIT_FOR_THREAD, "*/bcrypt/*", "*" },
	{ WAIT_FOR_THREAD, "*/argon2/*", "*" },
	{ WAIT_FOR_THREAD, "*/sharp/*", "*" },
	{ WAIT_FOR_THREAD, "*", "*run_in_executor" },

	{ WAIT_FOR_CHILD, "node:*child_process", "*" },
	{ WAIT_FOR_CHILD, "*/asyncio/subprocess.py", "*" },

	{ WAIT_FOR_LOCK, "*/asyncio/locks.py", "*" },
	{ WAIT_FOR_LOCK, "*/async-mutex/*", "*" },
	{ WAIT_FOR_LOCK, "*/p-limit/*", "*" },
	{ WAIT_FOR_LOCK, "*/p-queue/*", "*" },

	/* Each of these can also wait for a connection of its pool. */
	{ WAIT_FOR_CALL, "*/pg/*", "*" },
	{ WAIT_FOR_CALL, "*/pg-pool/*", "*" },
	{ WAIT_FOR_CALL, "*/postgres/*", "*" },
	{ WAIT_FOR_CALL, "*/mysql*/*", "*" },
	{ WAIT_FOR_CALL, "*redis/*", "*" },
	{ WAIT_FOR_CALL, "*/mongo*/*", "*" },
	{ WAIT_FOR_CALL, "*/knex/*", "*" },
	{ WAIT_FOR_CALL, "*/sequelize/*", "*" },
	{ WAIT_FOR_CALL, "*/axios/*", "*" },
	{ WAIT_FOR_CALL, "*/undici/*", "*" },
	{ WAIT_FOR_CALL, "node:_http_client", "*" },
	{ WAIT_FOR_CALL, "*/asyncpg/*", "*" },
	{ WAIT_FOR_CALL, "*/psycopg*/*", "*" },
	{ WAIT_FOR_CALL, "*/sqlalchemy/*", "*" },
	{ WAIT_FOR_CALL, "*/aiohttp/client*", "*" },
	{ WAIT_FOR_CALL, "*/httpx/*", "*" },
};

/* Whether a frame that the program's own has called matches. */
static bool calls_into(const struct kept_stack *stack, const char *file, const char *function)
{
	for (u32 i = 0; stack->frames[i] != stack->own; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind == stack->own->kind && glob_matches(function, frame->function) &&
		    glob_matches(file, frame->file))
			return true;
	}
	return false;
}

/* When a job gives a connection back, the pool may at once write another job's query on it. */
static bool releases(const struct kept_stack *stack)
{
	return calls_into(stack, "*pool*", "*release");
}

bool is_written_by_program(const struct kept_stack *stack)
{
	return stack && stack->own && !releases(stack);
}

static bool begins_wait(const struct kept_stack *stack, enum wait_kind kind)
{
	array_for_each(row, beginnings) {
		if ((row->kind == kind || (row->kind == WAIT_FOR_CALL && kind == WAIT_FOR_LOCK)) &&
		    calls_into(stack, row->file, row->function))
			return !releases(stack) && !calls_into(stack, "node:*", "*Sync");
	}
	return false;
}

const struct entry *turn_before(const struct worker *worker, u32 job, u64 time)
{
	const struct track *turns = &worker->tracks[TRACK_TURNS];
	const struct entry *turn = track_previous(turns, track_starting_from(turns, time));

	for (int i = 0; turn && i < TURNS_SEARCHED_MAX && turn->job != job; i++)
		turn = track_previous(turns, turn);
	return turn && turn->job == job ? turn : NULL;
}

const struct kept_stack *nearby_stack(struct walk *walk, const struct worker *loop,
				      enum wait_kind kind, u64 start, u64 end)
{
	const struct kept_stack *last = NULL;

	if (!loop->is_loop || !loop->runs_script)
		return NULL;
	walk->result->sampled_thread = loop->id;
	track_for_each(snapshot, &loop->tracks[TRACK_SNAPSHOTS], max(start, end - NEARBY_NS), end) {
		const struct kept_stack *stack = snapshot->stack;

		if (snapshot->snapshot == SNAPSHOT_WRITING)
			last = NULL; /* what came before led to that write */
		else if (stack && stack->own && begins_wait(stack, kind))
			last = stack;
	}
	return last;
}

void walk_add_nearby(struct walk *walk, const struct portion *portion, const struct worker *worker,
		     u32 job, enum wait_kind kind, u64 start)
{
	const struct entry *turn = portion ? turn_before(worker, job, start) : NULL;

	if (turn)
		explanation_add_clue(walk->result, portion,
				     (struct clue){ nearby_stack(walk, worker, kind, turn->start,
								 min(turn->end, start)),
						    walk->time - start, .is_nearby = true });
}

void walk_add_resumption(struct walk *walk, const struct portion *portion,
			 const struct worker *loop, const struct entry *turn, enum wait_kind kind,
			 u64 start)
{
	if (kind != WAIT_FOR_TIMER || !loop->defers)
		return;
	track_for_each(snapshot, &loop->tracks[TRACK_SNAPSHOTS], turn->start, turn->end) {
		const struct kept_stack *stack = snapshot->stack;

		if (snapshot->snapshot == SNAPSHOT_WRITING ||
		    snapshot->snapshot == SNAPSHOT_WAITING)
			return;
		if (stack && stack->own && begins_wait(stack, kind)) {
			explanation_add_clue(
				walk->result, portion,
				(struct clue){ stack, walk->time - start, .is_nearby = true });
			return;
		}
	}
}
