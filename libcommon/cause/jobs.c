// SPDX-License-Identifier: MIT
/* Follows each job's marks, and records its turns and calls in the history. */
#include "cause/jobs.h"

#include "cause/go_history.h"
#include "cause/ties.h"
#include "util/clock.h"

#define UNREAD_CALLS_MAX 4096

static void quieten_all(struct worker *worker)
{
	for (struct job *job; (job = job_first(&worker->ready));)
		job_set_ready(job, false);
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

bool jobs_note_poll(struct worker *worker, u64 start, u64 end, s32 timeout_ms)
{
	worker->is_loop |= worker->job_count > 1 || (!worker->job_count && !worker->calls_open);
	if (!worker->is_loop)
		return false;
	worker->slept_at = worker->slept_at ?: max(start, 1ULL);
	worker->woke_at = end;
	worker->timer_at = timeout_ms < 0 ? ~0ULL : start + timeout_ms * NS_PER_MS;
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
	worker->polled_at = worker->settled_at = worker->slept_at;
	worker->marked_at = min(worker->woke_at, time);
	worker->marked = NULL;
	worker->marked_id = 0;
	worker->slept_at = 0;
}

static void set_mark(struct worker *worker, struct job *job, u64 time)
{
	worker->marked = job && job->worker == worker ? job : NULL;
	worker->marked_id = job ? job->id : 0;
	if (job)
		job->progress.marked_at = time;
	worker->marked_at = max(worker->marked_at, time);
	worker->ran_at = max(worker->ran_at, time);
}

static void mark_read(struct jobs *jobs, struct worker *worker, struct job *job, u64 time)
{
	pass_polls(jobs, worker, time);
	add_turn(jobs, worker, sure_successor(worker), worker->marked_at, time);
	if (!worker->defers) {
		quieten_all(worker);
		worker->settled_at = time;
	}
	if (job && job->worker == worker)
		job_set_ready(job, true);
	set_mark(worker, job, time);
}

static void mark_action(struct jobs *jobs, struct worker *worker, struct job *job, u64 time)
{
	const struct job *before;

	pass_polls(jobs, worker, time);
	before = worker->marked;
	/* If this job resumed unseen while another was being handled, the time may be either's. */
	if (!before || !before->progress.is_ready || job->progress.is_ready)
		add_turn(jobs, worker, job, worker->marked_at, time);
	job_set_ready(job, false);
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
			     .id = operation->trail.id };
	list_init(&job->link);
	worker->is_loop |= worker->job_count++ && !worker->is_pooled;
	worker->free_at = job->read_at;
	mark_read(jobs, worker, job, job->read_at);
}

static void open_call(struct jobs *jobs, struct worker *worker, const struct operation *operation,
		      struct stream *stream, const struct label *label)
{
	u64 sent_at = stream->write_time;
	struct entry call = { operation->start ?: sent_at,
			      ~0ULL,
			      { label },
			      .call = { sent_at, ~0ULL, operation->trail.id } };
	struct job *job;

	pass_polls(jobs, worker, sent_at);
	job = worker->is_loop		? ties_open_call(jobs, worker, stream, &call) :
	      worker->marked		?:
	      job_first(&worker->ready) ?:
					  job_first(&worker->quiet);
	worker->calls_open++;
	if (job) {
		call.job = job->id;
		job->progress.calls_open++;
		job->progress.called_at = call.start;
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

static void remove_job(struct jobs *jobs, struct job *job)
{
	if (job->worker->marked == job)
		job->worker->marked = NULL;
	job->worker->job_count--;
	ties_forget(jobs, job);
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
	struct job *job = job_find(jobs, operation->trail.id);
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
	if (worker) {
		worker->free_at = operation->end;
		pass_polls(jobs, worker, operation->end);
	}
	if (worker && worker->is_loop && (!job || job->worker == worker))
		ties_correct(jobs, worker, job, answer->task);
	if (job && worker)
		mark_action(jobs, worker, job, operation->end);
	if (job)
		remove_job(jobs, job);
}

static struct entry *find_call(const struct worker *worker, const struct operation *operation)
{
	track_for_each(call, &worker->tracks[TRACK_CALLS], operation->start, ~0ULL) {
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
	struct job *job = call ? job_find(jobs, call->job) : NULL;
	bool is_answered = operation->end && operation->end == answer->origin.time;

	if (is_answered && answer->since)
		operation->trail.input_arrived_at = max(answer->since, operation->start);
	if (worker && worker->calls_open)
		worker->calls_open--;
	if (worker)
		ties_close_call(jobs, worker, stream, operation->end ?: stream->active_at);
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
	job->progress.calls_open--;
	if (is_answered && history_running(jobs->history, &answer->origin) == worker)
		mark_read(jobs, worker, job, operation->end);
	else
		job_set_ready(job, job->progress.is_ready);
}

void jobs_close(struct jobs *jobs, struct operation *operation, struct stream *stream)
{
	if (!operation->trail.is_call)
		close_job(jobs, operation, stream);
	else if (operation->trail.id)
		close_call(jobs, operation, stream);
}

/* Some protocols have no answers, so such a call counts only once it has had one. */
static void add_unread_call(struct jobs *jobs, struct worker *worker, const struct entry *sent,
			    const struct stream_record *answer)
{
	struct job *job = sent ? job_find(jobs, sent->job) : NULL;
	u64 time = answer->head.origin.time;

	mark_read(jobs, worker, job, time);
	if (!job || job->worker != worker)
		return;
	history_add(jobs->history, worker, TRACK_CALLS,
		    (struct entry){ sent->start,
				    time,
				    { label_of_peer((const struct peer_address *)(answer + 1)) },
				    .call = { sent->start, time, .is_by_library = true },
				    .job = job->id });
}

void jobs_take_turn(void *context, const struct stream_record *record)
{
	struct jobs *jobs = context;
	struct worker *worker = history_running(jobs->history, &record->head.origin);
	struct entry *sent = map_find(&jobs->unread_calls, &record->id, sizeof(record->id));
	u64 time = record->head.origin.time;
	struct job *job;

	if (!worker || !worker->is_loop)
		return;
	if (record->direction == DIR_IN)
		add_unread_call(jobs, worker, sent, record);
	if (sent)
		map_remove(&jobs->unread_calls, sent);
	pass_polls(jobs, worker, time);
	job = record->direction == DIR_OUT ? job_first(&worker->ready) : NULL;
	if (!job)
		return;
	mark_action(jobs, worker, job, time);
	if (jobs->unread_calls.len >= UNREAD_CALLS_MAX)
		map_remove(&jobs->unread_calls, map_oldest(&jobs->unread_calls));
	sent = map_add(&jobs->unread_calls, &record->id, sizeof(record->id), sizeof(*sent));
	if (sent)
		*sent = (struct entry){ time, .job = job->id };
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
	map_free(&jobs->tasks);
	map_free(&jobs->unread_calls);
	callees_free(&jobs->callees);
}
