// SPDX-License-Identifier: MIT
/*
 * An open job is *ready* from a read until its next action. Once the loop has moved on without one,
 * it is *quiet*: it waits for something unseen, such as a timer or a pool's connection. Quiet jobs
 * are taken to resume in the order in which they became so.
 */
#include "cause/jobs.h"

#include "cause/go_history.h"

struct job {
	struct list link; /* among its worker's ready or quiet ones, or in neither */
	struct worker *worker;
	const struct label *label;
	u64 read_at;
	u32 id;
	u32 calls_open;
	bool is_ready;
};

static struct job *find_job(const struct jobs *jobs, u32 id)
{
	return map_find(&jobs->open, &id, sizeof(id));
}

static struct job *first_of(const struct list *list)
{
	return list_is_empty(list) ? NULL : list_item(list->next, struct job, link);
}

static void set_ready(struct job *job, bool is_ready)
{
	job->is_ready = is_ready;
	list_remove(&job->link);
	if (is_ready)
		list_append(&job->worker->ready, &job->link);
	else if (!job->calls_open)
		list_append(&job->worker->quiet, &job->link);
}

static void quieten_all(struct worker *worker)
{
	for (struct job *job; (job = first_of(&worker->ready));)
		set_ready(job, false);
}

static void add_turn(struct jobs *jobs, struct worker *worker, const struct job *job, u64 start,
		     u64 end)
{
	struct entry *last = track_last(&worker->tracks[TRACK_TURNS]);

	if (!job)
		return;
	start = max(max(start, job->read_at), last ? last->end : 0);
	if (start >= end)
		return;
	if (last && last->job == job->id && last->end == start)
		last->end = end;
	else
		history_add(
			jobs->history, worker, TRACK_TURNS,
			(struct entry){ start, end, { intern_hold(job->label) }, .job = job->id });
}

bool jobs_note_poll(struct worker *worker, u64 start, u64 end)
{
	worker->is_loop |= worker->job_count > 1 || (!worker->job_count && !worker->calls_open);
	if (!worker->is_loop)
		return false;
	worker->slept_at = worker->slept_at ?: max(start, 1ULL);
	worker->woke_at = end;
	return true;
}

/* Whose the time since the latest mark is, if no action claims it. */
static struct job *sure_successor(const struct worker *worker)
{
	bool has_several_ready = worker->ready.next != worker->ready.prev;

	return worker->defers && has_several_ready ? NULL : worker->marked;
}

/* A loop sleeps only when it has nothing left to run. */
static void pass_polls(struct jobs *jobs, struct worker *worker, u64 time)
{
	if (!worker->slept_at || worker->slept_at >= time)
		return;
	add_turn(jobs, worker, sure_successor(worker), worker->marked_at, worker->slept_at);
	quieten_all(worker);
	worker->marked_at = min(worker->woke_at, time);
	worker->marked = NULL;
	worker->marked_id = 0;
	worker->slept_at = 0;
}

static void set_mark(struct worker *worker, struct job *job, u64 time)
{
	worker->marked = job && job->worker == worker ? job : NULL;
	worker->marked_id = job ? job->id : 0;
	worker->marked_at = max(worker->marked_at, time);
	worker->ran_at = max(worker->ran_at, time);
}

static void mark_read(struct jobs *jobs, struct worker *worker, struct job *job, u64 time)
{
	pass_polls(jobs, worker, time);
	add_turn(jobs, worker, sure_successor(worker), worker->marked_at, time);
	if (!worker->defers)
		quieten_all(worker);
	if (job && job->worker == worker)
		set_ready(job, true);
	set_mark(worker, job, time);
}

static void mark_action(struct jobs *jobs, struct worker *worker, struct job *job, u64 time)
{
	const struct job *before;

	pass_polls(jobs, worker, time);
	before = worker->marked;
	/* If this job resumed unseen while another was being handled, the time may be either's. */
	if (!before || !before->is_ready || job->is_ready)
		add_turn(jobs, worker, job, worker->marked_at, time);
	set_ready(job, false);
	set_mark(worker, job, time);
}

static void open_job(struct jobs *jobs, struct worker *worker, struct operation *operation,
		     const struct label *label)
{
	struct job *job = map_add(&jobs->open, &operation->trail.id, sizeof(u32), sizeof(*job));

	if (!job) {
		intern_release(label);
		return;
	}
	*job = (struct job){ .worker = worker,
			     label,
			     operation->dequeued ?: operation->start,
			     operation->trail.id };
	list_init(&job->link);
	worker->is_loop |= worker->job_count++ && !worker->is_pooled;
	worker->free_at = job->read_at;
	mark_read(jobs, worker, job, job->read_at);
}

/*
 * Whether a call takes over a connection that another job has just let go of, while every
 * connection was in use. A pool gives that one to whoever has waited longest.
 */
static bool may_be_handover(const struct worker *worker, const struct stream *stream)
{
	return worker->marked_id && worker->marked_id == stream->last_job &&
	       worker->calls_open + 1 >= worker->most_calls_open;
}

static struct job *find_caller(struct worker *worker, struct entry *call)
{
	struct job *waiter = first_of(&worker->quiet);

	if (call->call.may_be_handover && waiter && waiter != worker->marked &&
	    (!worker->marked || worker->pools_each_call)) {
		call->call.had_to_wait = true;
		return waiter;
	}
	if (worker->defers && !list_is_empty(&worker->ready))
		return first_of(&worker->ready);
	return worker->marked ?: first_of(&worker->ready) ?: waiter;
}

static void open_call(struct jobs *jobs, struct worker *worker, const struct operation *operation,
		      const struct stream *stream, const struct label *label)
{
	u64 sent_at = stream->write_time;
	struct entry call = { operation->start ?: sent_at,
			      ~0ULL,
			      { label },
			      .call = { sent_at, ~0ULL, operation->trail.id } };
	struct job *job;

	pass_polls(jobs, worker, sent_at);
	call.call.may_be_handover = may_be_handover(worker, stream);
	job = find_caller(worker, &call);
	worker->calls_open++;
	worker->most_calls_open = max(worker->most_calls_open, worker->calls_open);
	if (job) {
		call.job = job->id;
		job->calls_open++;
		mark_action(jobs, worker, job, sent_at);
	}
	history_add(jobs->history, worker, TRACK_CALLS, call);
}

void jobs_open(struct jobs *jobs, struct operation *operation, enum role role,
	       struct stream *stream, const struct label *label)
{
	const struct passage *passage = &stream->latest[role == ROLE_SERVER ? DIR_IN : DIR_OUT];
	struct worker *worker =
		passage->origin.time ? history_running(jobs->history, &passage->origin) : NULL;

	operation->trail = (struct trail){ .is_call = role == ROLE_CLIENT };
	if (!worker) {
		intern_release(label);
		return;
	}
	operation->trail.id = ++jobs->last_id ?: ++jobs->last_id;
	operation->trail.first = worker->id;
	if (role == ROLE_CLIENT) {
		open_call(jobs, worker, operation, stream, label);
		return;
	}
	stream->last_job = operation->trail.id;
	operation->trail.opened_at = passage->origin.time;
	operation->trail.is_multiplexed = stream->multiplexes;
	open_job(jobs, worker, operation, label);
}

/*
 * A job that answers without waiting for the call that it seemed to make did not make it. This pool
 * hands on a connection as soon as each call ends, before the job that used it goes on.
 */
static void pass_on_last_call(struct worker *worker, const struct job *job)
{
	struct entry *call = track_last(&worker->tracks[TRACK_CALLS]);
	struct job *waiter = first_of(&worker->quiet);

	if (!waiter || waiter == job || worker->marked != job || !call || call->job != job->id ||
	    call->end != ~0ULL || !call->call.may_be_handover)
		return;
	call->job = waiter->id;
	call->call.had_to_wait = true;
	waiter->calls_open++;
	set_ready(waiter, false);
	worker->pools_each_call = true;
}

static void remove_job(struct jobs *jobs, struct job *job)
{
	if (job->worker->marked == job)
		job->worker->marked = NULL;
	job->worker->job_count--;
	list_remove(&job->link);
	intern_release(job->label);
	map_remove(&jobs->open, job);
}

/*
 * Nothing marks the moment at which a thread of a pool takes up a job that another has read. It may
 * also have begun to read one itself and left it to a poller, which is no sign of an event loop.
 */
static void take_handed_on(struct jobs *jobs, struct worker *worker, struct job *job,
			   const struct origin *last_read, u64 end)
{
	u64 start = max(worker->free_at, last_read->time);

	worker->is_pooled = true;
	if (job->worker->id.number != last_read->tid)
		job->worker->is_pooled = true;
	job->worker->is_loop &= !job->worker->is_pooled;
	if (worker->slept_at)
		return;
	worker->is_loop = false;
	history_cut(jobs->history, worker, TRACK_TURNS, start);
	add_turn(jobs, worker, job, start, end);
}

static void close_job(struct jobs *jobs, struct operation *operation, const struct stream *stream)
{
	const struct passage *input = &stream->latest[DIR_IN], *answer = &stream->latest[DIR_OUT];
	struct job *job = find_job(jobs, operation->trail.id);
	struct worker *worker = NULL;

	if (operation->end && answer->origin.time == operation->end)
		worker = history_running(jobs->history, &answer->origin);
	if (worker)
		operation->trail.last = worker->id;
	/* On a stream with several jobs, any bytes may be another's. */
	if (worker && !stream->multiplexes && stream->last_job == operation->trail.id) {
		operation->trail.input_arrived_at = input->since ?: input->origin.time;
		operation->trail.answer_began_at = answer->turn_began_at;
		operation->trail.is_handed_on =
			!worker->id.is_goroutine && input->origin.tid != answer->origin.tid;
	}
	if (job && operation->trail.is_handed_on)
		take_handed_on(jobs, worker, job, &input->origin, operation->end);
	if (worker)
		worker->free_at = operation->end;
	if (job && worker) {
		pass_polls(jobs, worker, operation->end);
		pass_on_last_call(worker, job);
		mark_action(jobs, worker, job, operation->end);
	}
	if (job)
		remove_job(jobs, job);
}

static struct entry *find_call(const struct worker *worker, const struct operation *operation)
{
	track_for_each(call, &worker->tracks[TRACK_CALLS], operation->start, ~0ULL)
	{
		if (call->call.id == operation->trail.id)
			return call;
		if (operation->start && call->start > operation->start)
			break;
	}
	return NULL;
}

static void close_call(struct jobs *jobs, struct operation *operation, struct stream *stream)
{
	const struct passage *answer = &stream->latest[DIR_IN];
	struct worker *worker = history_find(jobs->history, operation->trail.first);
	struct entry *call = worker ? find_call(worker, operation) : NULL;
	struct job *job = call ? find_job(jobs, call->job) : NULL;
	bool is_answered = operation->end && operation->end == answer->origin.time;

	if (is_answered && answer->since)
		operation->trail.input_arrived_at = max(answer->since, operation->start);
	if (worker && worker->calls_open)
		worker->calls_open--;
	if (!call)
		return;
	/* Of one whose end was missed, nothing is known after it was sent. */
	call->end = operation->end ?: call->call.sent_at;
	call->call.answered_at = min(operation->trail.input_arrived_at ?: ~0ULL, call->end);
	stream->last_job = call->job;
	if (is_answered && worker->id.is_goroutine)
		go_history_note_answer(jobs->history, *call, &operation->trail, &answer->origin);
	if (!job)
		return;
	job->calls_open--;
	if (is_answered && history_running(jobs->history, &answer->origin) == worker)
		mark_read(jobs, worker, job, operation->end);
	else
		set_ready(job, job->is_ready);
}

void jobs_close(struct jobs *jobs, struct operation *operation, struct stream *stream)
{
	if (!operation->trail.is_call)
		close_job(jobs, operation, stream);
	else if (operation->trail.id)
		close_call(jobs, operation, stream);
}

const struct label *jobs_current(const struct worker *worker)
{
	return worker->marked && !worker->slept_at ? worker->marked->label : NULL;
}

void jobs_free(struct jobs *jobs)
{
	map_for_each(struct job, job, &jobs->open)
		remove_job(jobs, job);
	map_free(&jobs->open);
}
