// SPDX-License-Identifier: MIT
/* Whatever order a history's events come in, each operation's parts add up to its latency. */
#include "unit.h"

#include "cause/explain.h"
#include "cause/jobs.h"
#include "cause/whereabouts.h"

#define THREADS 3
#define STREAMS 8
#define STEPS 3000
#define PID 1

struct world {
	struct history history;
	struct jobs jobs;
	struct pauses pauses;
	struct stream streams[STREAMS]; /* the odd ones are a client's */
	struct operation operations[STREAMS];
	u64 now, seed, explained;
};

static u32 pick(struct world *world, u32 count)
{
	return next_random(&world->seed) % count;
}

/* Records can come late, as those of TLS do. */
static u64 recently(struct world *world)
{
	return world->now - (pick(world, 8) ? 0 : pick(world, 5000));
}

static void leave_cpu(struct world *world)
{
	struct worker *worker =
		history_touch(&world->history, thread_id(PID, 1 + pick(world, THREADS)));
	const struct entry *last = track_last(&worker->tracks[TRACK_ABSENCES]);
	u64 start = max(world->now - pick(world, 3000), last ? last->end : 0);
	struct entry absence = { start, world->now, .part = PART_RUNQUEUE + pick(world, 8) };

	absence.absence.woken_at = start + pick(world, world->now - start + 1);
	absence.absence.waker = pick(world, THREADS + 1);
	absence.absence.timeout_ms = (s32)pick(world, 3) - 1;
	absence.is_poll = absence.part == PART_OTHER &&
			  jobs_note_poll(worker, start, world->now, absence.absence.timeout_ms);
	history_add(&world->history, worker, TRACK_ABSENCES, absence);
	worker->ran_at = world->now;
}

static u64 pass_bytes(struct world *world, struct stream *stream, enum direction direction)
{
	u64 time = recently(world);

	stream->latest[direction] = (struct passage){
		{ time, PID, pick(world, 3) ? 1 : 1 + pick(world, THREADS) },
		pick(world, 4) ? time - pick(world, 2000) : 0,
		pick(world, 2) ? 0 : 1 + pick(world, STREAMS),
		time - pick(world, 100),
	};
	stream->write_time = direction == DIR_OUT ? time : stream->write_time;
	return time;
}

static void check(struct world *world, const struct operation *operation)
{
	bool is_whole;
	struct explanation *explanation =
		explain(&world->history, &world->pauses, operation, &is_whole);
	u64 sum = 0, time = operation->start;

	array_for_each(part, explanation->parts)
		sum += *part;
	assert_int_equal(sum, operation->end - operation->start);
	vec_for_each(stretch, &explanation->stretches) {
		assert_int_equal(stretch->start, time);
		time = stretch->end;
	}
	assert_int_equal(time, operation->end);
	explanation_release(explanation);
	world->explained++;
}

static void use_stream(struct world *world, u32 index)
{
	struct operation *operation = &world->operations[index];
	struct stream *stream = &world->streams[index];
	enum role role = index % 2 ? ROLE_CLIENT : ROLE_SERVER;
	enum direction asking = role == ROLE_SERVER ? DIR_IN : DIR_OUT;

	if (!operation->start) {
		u64 time = pass_bytes(world, stream, asking);

		operation->origin = stream->latest[asking].origin;
		operation_set_start(operation, role, stream->latest[asking].since, time);
		jobs_open(&world->jobs, operation, role, stream, NULL);
		return;
	}
	whereabouts_of(&world->history, operation);
	operation->end = pick(world, 10) ? pass_bytes(world, stream, !asking) : 0;
	jobs_close(&world->jobs, operation, stream);
	if (operation->end >= operation->start)
		check(world, operation);
	*operation = (struct operation){};
}

TEST(the_parts_cover_the_latency_exactly)
{
	for (unsigned int seed = 1; seed <= 50; seed++) {
		struct world world = { .jobs = { &world.history }, .now = 1000000, seed };

		for (int step = 0; step < STEPS; step++) {
			u32 choice = pick(&world, 2 * STREAMS + 1);

			world.now += pick(&world, 1000);
			if (choice < STREAMS)
				use_stream(&world, choice);
			else if (choice < 2 * STREAMS)
				leave_cpu(&world);
			else
				pauses_add(&world.pauses, PID, pick(&world, 2),
					   world.now - pick(&world, 900), world.now);
		}
		assert_true(world.explained > STEPS / 10);
		jobs_free(&world.jobs);
		history_free(&world.history);
		pauses_free(&world.pauses);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_parts_cover_the_latency_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
