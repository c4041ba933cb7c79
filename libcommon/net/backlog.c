// SPDX-License-Identifier: MIT
/* The user-space half of bpf/net/survey.bpf.h. */
#include "net/backlog.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "bpf/net/survey.h"
#include "process/procfs.h"
#include "trace/batch.h"
#include "trace/process.h"
#include "util/clock.h"

#include "socket.skel.h"

#define SURVEY_SHARE 50 /* slow surveys take one part in this many of the time */
#define USUAL_WAIT (100 * NS_PER_MS)
#define REPORT_STALENESS (50 * NS_PER_MS) /* the age at which a survey is too old for a report */

struct surveyor {
	struct backlog backlog;
	struct session *session;
	struct sockets *sockets;
	struct sink sink;
	VEC(struct waiting_request) vanished; /* since the survey before the latest */
	u32 protocols;
	u32 number; /* of the latest survey */
	u64 next_at;
};

const struct operation_type waiting_type = { "waiting", sizeof(struct waiting_request) };

static int take_listener(struct surveyor *surveyor, const u64 *key, const struct finding *finding)
{
	struct listen_queue *queue =
		map_ensure(&surveyor->backlog.queues, key, sizeof(*key), sizeof(*queue));
	struct channel channel = {};

	if (!queue)
		return fail_memory();
	channel_set_address(&channel, &finding->address);
	/* One that was there before the run may have dropped packets then. */
	if (!streq(queue->address, channel.peer) ||
	    finding->drops < queue->drops_before + queue->dropped)
		queue->drops_before = surveyor->number == 1 ? finding->drops : 0;
	if (finding->defers && finding->waiting <= finding->limit &&
	    queue->waiting <= finding->limit)
		queue->drops_before = finding->drops - queue->dropped;
	memcpy(queue->address, channel.peer, sizeof(queue->address));
	queue->pid = (pid_t)finding->origin.pid;
	queue->waiting = finding->waiting;
	queue->limit = finding->limit;
	queue->dropped = finding->drops - queue->drops_before;
	queue->survey = surveyor->number;
	return 0;
}

static int take_request(struct surveyor *surveyor, const u64 *key, const struct finding *finding)
{
	const u64 input[] = { *key, finding->position };
	struct waiting_request *request;

	if (finding->kind == FOUND_UNANSWERED ||
	    (finding->kind == FOUND_UNSURE && surveyor->number == 1))
		sockets_expect_answer(surveyor->sockets, finding->inode, finding->since);
	/* Input that is about to be read is better shown a moment later, with its route. */
	if (finding->since + USUAL_WAIT > surveyor->backlog.surveyed_at &&
	    !surveyor->session->is_finishing)
		return 0;
	/* Unread input behind a request that is open already is its body, as a rule. */
	if (finding->kind == FOUND_UNSURE || sockets_is_busy(surveyor->sockets, finding->inode))
		return 0;
	request = map_ensure(&surveyor->backlog.requests, input, sizeof(input), sizeof(*request));
	if (!request)
		return fail_memory();
	if (!request->survey) {
		request->operation =
			(struct operation){ &waiting_type, finding->origin, finding->since,
					    .outcome = OUTCOME_OPEN, .overlaps = true };
		request->channel = (struct channel){ SOCKET_SOURCE, .hides_tls = true };
		channel_set_address(&request->channel, &finding->address);
	}
	request->survey = surveyor->number;
	request->inode = finding->kind == FOUND_UNANSWERED ? finding->inode : 0;
	return 0;
}

static int take_finding(const void *key, const void *value, void *context)
{
	const struct finding *finding = value;
	struct surveyor *surveyor = context;

	if (finding->survey != surveyor->number)
		return BATCH_REMOVE;
	return (finding->kind == FOUND_LISTENER ? take_listener : take_request)(surveyor, key,
										finding);
}

/* Reading an iterator runs its program. Ours writes no output, so one read() is usually all. */
static void survey_process(const struct socket_bpf *bpf, pid_t pid)
{
	union bpf_iter_link_info target = { .task.pid = pid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target,
		    .iter_info_len = sizeof(target));
	int link = bpf_link_create(bpf_program__fd(bpf->progs.survey), 0, BPF_TRACE_ITER, &options);
	int iterator = link < 0 ? link : bpf_iter_create(link);
	char byte;

	if (iterator < 0)
		log_warn_once(
			"cannot look for requests that wait at the sockets of process %d: %s; raise ulimit -n",
			pid, strerror(-iterator));
	while (iterator >= 0 && read(iterator, &byte, 1) < 0 && errno == EAGAIN)
		continue;
	if (iterator >= 0)
		close(iterator);
	if (link >= 0)
		close(link);
}

static int survey(void *context)
{
	struct surveyor *surveyor = context;
	struct socket_bpf *bpf = sockets_programs(surveyor->sockets);
	u64 cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);
	long result;

	surveyor->backlog.surveyed_at = clock_now();
	bpf->bss->surveyed_protocols = surveyor->protocols;
	bpf->bss->survey_number = ++surveyor->number;
	map_for_each(struct process, process, &surveyor->session->processes) {
		if (process->is_chosen && !process->gone_at) {
			bpf->bss->surveyed_pid = process->pid;
			survey_process(bpf, process->pid);
		}
	}
	result = batch_walk(bpf->maps.findings, take_finding, surveyor);
	if (surveyor->backlog.requests.len + surveyor->backlog.queues.len >= FINDINGS_MAX)
		log_warn_once("over %d connections wait, and only that many are counted",
			      FINDINGS_MAX);
	map_for_each(struct listen_queue, queue, &surveyor->backlog.queues) {
		if (queue->survey != surveyor->number)
			map_remove(&surveyor->backlog.queues, queue);
	}
	map_for_each(struct waiting_request, request, &surveyor->backlog.requests) {
		if (request->survey == surveyor->number)
			continue;
		if (request->inode && vec_push(&surveyor->vanished, *request))
			result = fail_memory();
		map_remove(&surveyor->backlog.requests, request);
	}
	cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	surveyor->next_at = clock_now() + max(SURVEY_PERIOD, SURVEY_SHARE * cpu_time);
	return (int)min(result, 0);
}

/* Call it once the records from before the latest survey are in, since they may hold an answer. */
static void report_vanished(struct surveyor *surveyor)
{
	struct map open = {};
	pid_t listed = 0;

	vec_for_each(request, &surveyor->vanished) {
		pid_t pid = (pid_t)request->operation.origin.pid;

		if (!sockets_cancel_answer(surveyor->sockets, request->inode))
			continue;
		if (pid != listed)
			proc_list_sockets(pid, &open);
		listed = pid;
		request->operation.outcome = OUTCOME_ABORTED;
		if (!map_find(&open, &request->inode, sizeof(request->inode)))
			sink_send(&surveyor->sink, &request->operation);
	}
	surveyor->vanished.len = 0;
	map_free(&open);
}

static int tick(void *context, u64 horizon)
{
	struct surveyor *surveyor = context;

	if (horizon >= surveyor->backlog.surveyed_at)
		report_vanished(surveyor);
	return clock_now() < surveyor->next_at ? 0 : survey(surveyor);
}

static int finish(void *context)
{
	int err = survey(context);

	report_vanished(context);
	return err;
}

static int report(void *context, const struct period *period)
{
	struct surveyor *surveyor = context;

	if (period->is_last || period->end < surveyor->backlog.surveyed_at + REPORT_STALENESS)
		return 0;
	return survey(surveyor);
}

static void free_backlog(void *context)
{
	struct surveyor *surveyor = context;

	map_free(&surveyor->backlog.queues);
	map_free(&surveyor->backlog.requests);
	vec_free(&surveyor->vanished);
}

const struct backlog *backlog_new(struct session *session, struct sockets *sockets, u32 protocols,
				  struct sink sink)
{
	static const struct consumer_type type = { .start = survey,
						   .tick = tick,
						   .finish = finish,
						   .report = report,
						   .free = free_backlog };
	struct surveyor *surveyor = consumer_new(session, &type, sizeof(*surveyor));

	if (surveyor)
		*surveyor = (struct surveyor){
			.session = session, .sockets = sockets, .sink = sink, .protocols = protocols
		};
	return surveyor ? &surveyor->backlog : NULL;
}
