// SPDX-License-Identifier: MIT
/*
 * A call belongs to the job whose read came before it, unless that job's library had to put it off.
 * Calls that were put off are written in the order in which they were made: a pool gives a
 * connection to whoever has waited longest. Under asyncio, each write also names its task, so only
 * a task's first call is tied by order.
 */
#include "cause/ties.h"

#include "cause/activity.h"
#include "util/clock.h"

#define HANDOVER_MAX (10 * NS_PER_MS)
#define WAITERS_SEARCHED_MAX 64
#define ENTRIES_CORRECTED_MAX 4096

/* What is known of a call as it is written. */
struct question {
	struct jobs *jobs;
	struct worker *loop;
	const struct stream *stream;
	const struct callee *callee;
	struct entry *call;
	bool is_of_new_task;
};

static struct job **slot_of_task(struct jobs *jobs, const struct worker *loop, u64 task, bool adds)
{
	const u64 key[] = { loop->id.number, task };

	if (!task)
		return NULL;
	return adds ? map_ensure(&jobs->tasks, key, sizeof(key), sizeof(void *)) :
		      map_find(&jobs->tasks, key, sizeof(key));
}

static struct job *job_of_task(struct jobs *jobs, const struct worker *loop, u64 task)
{
	struct job **slot = slot_of_task(jobs, loop, task, false);

	return slot ? *slot : NULL;
}

static u32 hash_of_task(u64 task)
{
	return task / sizeof(u64) % (1U << CALL_TASK_BITS);
}

static void note_task(struct jobs *jobs, struct job *job)
{
	struct job **slot = slot_of_task(jobs, job->worker, job->progress.task, true);

	if (slot)
		*slot = job;
}

void ties_forget(struct jobs *jobs, struct job *job)
{
	struct job **slot = slot_of_task(jobs, job->worker, job->progress.task, false);

	if (slot)
		map_remove(&jobs->tasks, slot);
	job->progress.task = 0;
}

/* A timer's callback can run right after another job's turn, with no mark between them. */
static bool may_follow_timer(const struct question *question)
{
	return question->call->start + NS_PER_MS >= question->loop->timer_at;
}

/* The first job in @list that may have made the call, among those marked from @since on. */
static struct job *first_caller(const struct question *question, const struct list *list, u64 since)
{
	const struct callee *callee = question->callee;
	const struct list *link = list->next;

	for (int i = 0; link != list && i < WAITERS_SEARCHED_MAX; i++, link = link->next) {
		struct job *job = list_item(link, struct job, link);

		if (job->progress.marked_at >= since &&
		    !(question->is_of_new_task && job->progress.task) &&
		    ((job->progress.is_ready && !may_follow_timer(question)) ||
		     !callee->route_count || callee_has_route(callee, job->label)))
			return job;
	}
	return NULL;
}

static struct job *pool_waiter(const struct question *question)
{
	return first_caller(question, &question->loop->quiet, question->callee->had_room_at);
}

static struct job *tied(const struct question *question, struct job *job, enum tie tie)
{
	if (job)
		question->call->call.tie = tie;
	return job;
}

static bool is_new(const struct stream *stream)
{
	return !stream->last_job && stream->join == JOIN_AT_START;
}

/* The job whose call a library had put off, if this is such a call. */
static struct job *delayed_caller(const struct question *question)
{
	const struct stream *stream = question->stream;
	const struct worker *loop = question->loop;
	struct job *waiter;

	/* A client with one connection for all gathers the calls of a pass of the loop. */
	if (question->callee->is_pipelined)
		return question->call->call.is_by_library ?
			       tied(question, first_caller(question, &loop->quiet, loop->polled_at),
				    TIE_RESUMED) :
			       NULL;
	if (is_new(stream))
		return tied(question, first_caller(question, &loop->quiet, 0), TIE_AFTER_CONNECT);
	waiter = pool_waiter(question);
	if (question->is_of_new_task || stream->is_released ||
	    !job_find(question->jobs, stream->last_job))
		return tied(question, waiter, TIE_AFTER_POOL);
	/* The last job may still have the connection. Its answer will tell. */
	tied(question, waiter, TIE_MAY_BE_WAITER);
	return NULL;
}

/* The job that has just read an answer on the same connection, if there is one. */
static struct job *holder_of(const struct question *question)
{
	struct job *job = job_find(question->jobs, question->stream->last_job);

	return job && job->worker == question->loop && job->progress.is_ready ? job : NULL;
}

static struct job *caller_by_order(const struct question *question)
{
	const struct worker *loop = question->loop;
	const struct entry *call = question->call;
	struct job *job = delayed_caller(question);

	if (!job && !question->is_of_new_task && !question->stream->is_released)
		job = holder_of(question);
	job = job ?: first_caller(question, &loop->ready, 0);
	if (job)
		return job;
	job = first_caller(question, &loop->quiet, 0);
	/* With none ready, the job that made the last call is making several at once. */
	if (!job && question->is_of_new_task && loop->marked && loop->marked->progress.calls_open)
		return loop->marked;
	if ((!job || !may_follow_timer(question)) && (loop->marked || !list_is_empty(&loop->ready)))
		return job_first(&loop->ready) ?: loop->marked;
	return tied(question, job ?: job_first(&loop->quiet),
		    call->call.tie == TIE_MAY_BE_WAITER ? TIE_AFTER_POOL : TIE_RESUMED);
}

static struct job *caller_by_task(struct question *question, u64 task)
{
	struct job *job = job_of_task(question->jobs, question->loop, task);

	if (job) {
		const struct progress *progress = &job->progress;
		const struct callee *callee = question->callee;

		if (progress->is_ready || progress->calls_open ||
		    question->stream->last_job == job->id)
			return job;
		if (progress->marked_at >= callee->had_room_at)
			return tied(question, job, TIE_AFTER_POOL);
		/* If the pool was full when the loop last slept, it may have waited for both. */
		if (!callee->room_since || callee->room_since >= question->loop->settled_at)
			return tied(question, job, TIE_RESUMED);
		return job;
	}
	/* A pool resets a connection in a task of its own. */
	job = job_find(question->jobs, question->stream->last_job);
	if (job && question->call->call.is_by_library && !question->stream->is_released &&
	    job->worker == question->loop && job->progress.marked_at >= question->loop->polled_at)
		return job;
	question->is_of_new_task = true;
	job = caller_by_order(question);
	if (job && !job->progress.task) {
		job->progress.task = task;
		note_task(question->jobs, job);
	}
	return job;
}

/* A job that has waited since before this time would have had any free connection by now. */
static u64 settled_at(const struct question *question)
{
	const struct callee *callee = question->callee;
	u64 now = question->call->start;

	/* While a pool is still connecting, jobs wait for it although it has room. */
	if (is_new(question->stream))
		return callee->had_room_at;
	/* A busy loop never sleeps, but a pool hands on a connection at once, and not by a timer.
	 */
	if (question->stream->is_released && may_follow_timer(question) && callee->room_since &&
	    callee->room_since + HANDOVER_MAX < now)
		return now;
	return question->loop->settled_at;
}

struct job *ties_open_call(struct jobs *jobs, struct worker *loop, struct stream *stream,
			   struct entry *call)
{
	struct callee *callee = callee_of(&jobs->callees, loop, stream->channel.peer);
	struct question question = { jobs, loop, stream, callee, call };
	u64 task = stream->latest[DIR_OUT].task;
	struct job *job;

	if (!callee)
		return NULL;
	callee->is_pipelined |= stream->calls_open++ > 0;
	callee_open_call(callee, settled_at(&question));
	call->call.is_by_library = callee_library_writes(&jobs->callees, callee, call->label,
							 snapshot_of_write(loop, call));
	call->call.task = hash_of_task(task);
	job = task ? caller_by_task(&question, task) : caller_by_order(&question);
	stream->is_released = call->call.is_by_library;
	if (job && job == loop->marked && call->call.tie == TIE_IN_TURN &&
	    !may_follow_timer(&question))
		callee_add_route(callee, job->label);
	return job;
}

void ties_close_call(struct jobs *jobs, const struct worker *loop, struct stream *stream, u64 time)
{
	struct callee *callee =
		stream->calls_open ? callee_of(&jobs->callees, loop, stream->channel.peer) : NULL;

	if (!callee)
		return;
	stream->calls_open--;
	callee_close_call(callee, time);
}

static struct entry *latest_call(const struct job *job)
{
	u64 start = job->progress.called_at;

	track_for_each(call, &job->worker->tracks[TRACK_CALLS], start, start + 1) {
		if (call->job == job->id)
			return call;
	}
	return NULL;
}

/* A call's label has its protocol, and then its peer. */
static struct callee *callee_of_call(struct jobs *jobs, const struct worker *loop,
				     const struct entry *call)
{
	struct value values[LABEL_VALUES_MAX] = {};
	char peer[PEER_SIZE] = "";

	label_values(call->label, values);
	if (values[1].kind == VALUE_TEXT && values[1].len < sizeof(peer))
		memcpy(peer, values[1].text, values[1].len);
	return callee_of(&jobs->callees, loop, peer);
}

static void swap_entries(struct jobs *jobs, enum track_kind kind, const struct job *a,
			 const struct job *b, u64 since)
{
	struct track *track = &a->worker->tracks[kind];
	struct entry *entry = track_last(track);

	for (int i = 0; entry && entry->start >= since && i < ENTRIES_CORRECTED_MAX; i++) {
		if (entry->job == a->id || entry->job == b->id) {
			const struct job *owner = entry->job == a->id ? b : a;

			entry->job = owner->id;
			if (kind == TRACK_TURNS)
				history_relabel(jobs->history, track, entry, owner->label);
		}
		entry = track_previous(track, entry);
	}
}

/* From @since on, @job and @other were taken for each other. */
static void swap_jobs(struct jobs *jobs, struct job *job, struct job *other, u64 since)
{
	struct progress progress = job->progress;
	struct worker *loop = job->worker;
	const struct entry *call;
	struct callee *callee;
	struct list place;

	swap_entries(jobs, TRACK_CALLS, job, other, since);
	swap_entries(jobs, TRACK_TURNS, job, other,
		     max(since, max(job->read_at, other->read_at) + 1));
	job->progress = other->progress;
	other->progress = progress;
	note_task(jobs, job);
	note_task(jobs, other);
	list_init(&place);
	list_append(&job->link, &place);
	list_append(&other->link, &job->link);
	list_append(&place, &other->link);
	list_remove(&place);
	if (loop->marked == job || loop->marked == other)
		loop->marked = loop->marked == job ? other : job;
	call = latest_call(job);
	callee = call ? callee_of_call(jobs, loop, call) : NULL;
	if (!callee)
		return;
	callee_add_route(callee, job->label);
	/* The place that @other takes was a waiter's, even if the pool had seemed to have room. */
	other->progress.marked_at = max(other->progress.marked_at, callee->had_room_at);
}

/* The job that answers had given its connection back, so the call that is open is a waiter's. */
static void pass_to_waiter(struct jobs *jobs, struct worker *loop, struct entry *call)
{
	struct question question = { jobs, loop, .callee = callee_of_call(jobs, loop, call) };
	struct job *waiter = question.callee ? pool_waiter(&question) : NULL;

	if (!waiter)
		return;
	call->job = waiter->id;
	call->call.tie = TIE_AFTER_POOL;
	waiter->progress.called_at = call->start;
	waiter->progress.calls_open++;
	job_set_ready(waiter, false);
}

/* Left as it is, one wrong tie would shift the order of all that wait for the same pool. */
static void correct_by_order(struct jobs *jobs, struct worker *loop, struct job *job)
{
	struct job *other = job->progress.is_ready ? NULL : job_first(&loop->ready);
	struct entry *open = job->progress.calls_open ? latest_call(job) : NULL;
	const struct entry *read = other && !other->progress.calls_open ? latest_call(other) : NULL;

	if (read &&
	    (open || read->call.tie == TIE_AFTER_POOL || read->call.tie == TIE_AFTER_CONNECT))
		swap_jobs(jobs, job, other, min(read->start, open ? open->start : ~0ULL));
	else if (open && open->end == ~0ULL && open->call.tie == TIE_MAY_BE_WAITER)
		pass_to_waiter(jobs, loop, open);
}

/* Whatever they were taken for, the finished calls of the task that answers are its job's. */
static void claim_calls(const struct job *job, u64 task)
{
	int count = 0;

	track_for_each(call, &job->worker->tracks[TRACK_CALLS], job->read_at, ~0ULL) {
		if (count++ == ENTRIES_CORRECTED_MAX)
			break;
		if (call->call.task == hash_of_task(task) && call->end != ~0ULL)
			call->job = job->id;
	}
}

void ties_correct(struct jobs *jobs, struct worker *loop, struct job *job, u64 task)
{
	struct job *other = job_of_task(jobs, loop, task);

	if (other && !job)
		ties_forget(jobs, other);
	else if (other && other != job)
		swap_jobs(jobs, job, other, min(job->read_at, other->read_at));
	else if (job && !task)
		correct_by_order(jobs, loop, job);
	if (job && hash_of_task(task))
		claim_calls(job, task);
}
