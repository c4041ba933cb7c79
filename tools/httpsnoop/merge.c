// SPDX-License-Identifier: MIT
/*
 * Twins (see account.h) make one row when both have ended. Probes that end first wait for the
 * bytes. Bytes that end first wait only briefly, since a program may never fire its end probe; the
 * row is then theirs alone. In a program with the SDK's probes, bytes without a twin wait as well,
 * because its end probe can come without a start.
 */
#include "merge.h"

#include "account.h"
#include "print.h"
#include "probe/golang.h"
#include "process/procfs.h"
#include "report/totals.h"
#include "trace/process.h"
#include "util/clock.h"

#define WAIT (250 * NS_PER_MS)
#define HELD_MAX 4096

struct merge {
	struct listener listener;
	struct session *session;
	const struct settings *settings;
	struct sink next;
	struct exchange_notes notes;
	const struct producer *probes;
	struct unmatched unmatched;
	struct list open; /* of accounts, the oldest first */
	struct list held; /* of accounts of bytes that have ended, and wait for probes */
	size_t held_count;
	u64 dropped;	/* records, when we last looked */
	u64 dropped_at; /* when that count was last seen to grow */
};

static struct account *first_of(const struct list *list)
{
	return list_is_empty(list) ? NULL : list_item(list->next, struct account, link);
}

static bool has_site(const struct merge *merge, const struct exchange *exchange, u32 tag)
{
	return process_has_site(process_find(merge->session, (pid_t)exchange->operation.origin.pid),
				merge->probes, tag);
}

static void join(struct merge *merge, struct account *account, struct account *twin)
{
	unmatched_remove(&merge->unmatched, twin);
	account->twin = twin;
	twin->twin = account;
	twin->exchange->is_credible = true;
	account->exchange->is_credible = true;
	account->was_shown_starting = twin->was_shown_starting;
	account->was_shown_open = twin->was_shown_open;
}

static void wait_for_twin(struct merge *merge, struct account *account)
{
	/* A server cannot announce a request before it has read it. */
	if (!account->is_probed || account->exchange->role != ROLE_SERVER)
		unmatched_add(&merge->unmatched, account);
}

/* Lets the twin of @account, if any, be matched again. */
static void part(struct merge *merge, struct account *account)
{
	if (!account->twin)
		return;
	if (!account->twin->has_ended)
		wait_for_twin(merge, account->twin);
	account->twin->twin = NULL;
	account->twin = NULL;
}

/* @stream is NULL for probes. Returns NULL if memory runs out. */
static struct account *account_new(struct merge *merge, const struct stream *stream,
				   struct exchange *exchange)
{
	struct account *account = malloc(sizeof(*account)), *twin = NULL;

	if (!account)
		return NULL;
	*account = (struct account){ .exchange = exchange, .stream = stream, .is_probed = !stream };
	list_init(&account->link);
	list_init(&account->alike);
	if (!stream || has_site(merge, exchange, exchange->role) ||
	    has_site(merge, exchange, TAG_EITHER_ROLE)) {
		twin = account_find_open_twin(account, &merge->unmatched, &merge->open);
		if (twin)
			join(merge, account, twin);
		else
			wait_for_twin(merge, account);
	}
	list_append(&merge->open, &account->link);
	return account;
}

static void account_free(struct merge *merge, struct account *account)
{
	if (account->twin)
		account->twin->twin = NULL;
	merge->held_count -= account->has_ended && !account->is_probed;
	unmatched_remove(&merge->unmatched, account);
	list_remove(&account->link);
	if (account->is_copy)
		exchange_free(account->exchange);
	free(account);
}

/* Lets @account outlive its source's exchange. Returns false if memory runs out. */
static bool keep_copy(struct merge *merge, struct account *account, const struct exchange *exchange)
{
	struct exchange *copy = (struct exchange *)operation_copy(&exchange->operation);

	if (!copy)
		return false;
	unmatched_remove(&merge->unmatched, account);
	account->exchange = copy;
	account->stream = NULL;
	account->is_copy = true;
	return true;
}

/* Sends the row of @account, whose final state is @exchange, and frees the account. */
static void report(struct merge *merge, struct account *account, const struct exchange *exchange)
{
	struct account *twin = account->twin;

	if (twin && twin->has_ended) {
		struct channel channel;
		struct exchange both =
			account->is_probed ? exchange_of_twins(twin->exchange, exchange, &channel) :
					     exchange_of_twins(exchange, twin->exchange, &channel);

		sink_send(&merge->next, &both.operation);
		account_free(merge, twin);
	} else {
		sink_send(&merge->next, &exchange->operation);
		if (twin)
			twin->is_duplicate = true;
	}
	account_free(merge, account);
}

static void release(struct merge *merge, struct account *held)
{
	report(merge, held, held->exchange);
}

static bool should_wait(const struct merge *merge, const struct account *account,
			const struct exchange *exchange)
{
	if (account->twin)
		return !account->twin->has_ended;
	return !account->is_probed && has_site(merge, exchange, TAG_EITHER_ROLE);
}

static void end_account(struct merge *merge, struct account *account,
			const struct exchange *exchange)
{
	bool has_open_twin = account->twin && !account->twin->has_ended;

	/* Probes that are still open know better than bytes that were lost. */
	if (account->is_duplicate ||
	    (has_open_twin && exchange->operation.outcome == OUTCOME_LOST)) {
		account_free(merge, account);
		return;
	}
	if (!should_wait(merge, account, exchange) || !keep_copy(merge, account, exchange)) {
		report(merge, account, exchange);
		return;
	}
	account->has_ended = true;
	list_remove(&account->link);
	if (account->is_probed)
		return;
	account->held_at = exchange->operation.end ?: clock_now();
	list_append(&merge->held, &account->link);
	if (++merge->held_count > HELD_MAX)
		release(merge, first_of(&merge->held));
}

/*
 * A Go client always waits inside a read. If that call began before the run, no probe saw its
 * buffer, and the first response passes unseen.
 */
static bool has_unseen_read(const struct merge *merge, const struct stream *stream,
			    const struct exchange *exchange)
{
	const struct process *process;

	if (!stream->channel.tls || stream->join != JOIN_ANYWHERE || stream->offsets[DIR_IN] ||
	    exchange->role != ROLE_CLIENT)
		return false;
	process = process_find(merge->session, (pid_t)exchange->operation.origin.pid);
	for (size_t i = 0; process && i < process->holdings.len; i++) {
		if (is_go(process->holdings.items[i].binary))
			return true;
	}
	return false;
}

static void on_opened(struct listener *listener, void *owner, struct exchange *exchange)
{
	struct merge *merge = (struct merge *)listener;
	struct stream *stream = owner;

	if (stream) {
		exchange->may_miss_response = has_unseen_read(merge, stream, exchange);
		exchange_note_opened(&merge->notes, exchange, stream);
	}
	if (settings_want(merge->settings, exchange->role))
		exchange->note = account_new(merge, owner, exchange);
}

static void on_begun(struct listener *listener, void *owner __maybe_unused,
		     const struct exchange *exchange)
{
	struct account *account = exchange->note;
	struct exchange start = *exchange;

	if (!account || account->was_shown_starting)
		return;
	account->was_shown_starting = true;
	start.operation.outcome = OUTCOME_OPEN;
	sink_send(&((struct merge *)listener)->next, &start.operation);
}

static void on_ended(struct listener *listener, void *owner, const struct exchange *exchange)
{
	struct merge *merge = (struct merge *)listener;
	struct exchange end = *exchange;
	struct account *account = exchange->note, *twin;
	struct stream *stream = owner;

	if (stream) {
		exchange_note_ended(&merge->notes, &end, stream);
		/* A connection keeps its role, so what is unwanted once stays so. */
		stream->is_spent |=
			!merge->notes.jobs && !settings_want(merge->settings, exchange->role);
	} else if (!account) {
		account = account_new(merge, NULL, &end);
		twin = account ? account_find_ended_twin(account, &merge->held) : NULL;
		if (twin) {
			part(merge, account);
			join(merge, account, twin);
		}
	}
	if (account)
		end_account(merge, account, &end);
	else
		totals.lost += settings_want(merge->settings, exchange->role);
}

/* No later record would show that the hit of an end probe was among those that were dropped. */
static bool is_surely_open(struct merge *merge, const struct account *account)
{
	if (session_dropped(merge->session) != merge->dropped) {
		merge->dropped = session_dropped(merge->session);
		merge->dropped_at = clock_now();
	}
	return account->exchange->is_credible &&
	       (!account->is_probed || account->exchange->operation.start > merge->dropped_at);
}

static bool has_exited(const struct merge *merge, const struct account *account)
{
	pid_t pid = account->stream ? account->stream->pid :
				      (pid_t)account->exchange->operation.origin.pid;
	struct process_stat stat;

	return !process_find_living(merge->session, pid) &&
	       (proc_stat(pid, &stat) || stat.leader_is_exiting);
}

/* Keeps an account that was open when the run ended, in place of its twin too. */
static bool keep_open(struct merge *merge, struct account *account, const struct exchange *exchange)
{
	if (!keep_copy(merge, account, exchange))
		return false;
	if (account->twin) {
		account->twin->is_duplicate = true;
		account->twin->twin = NULL;
		account->twin = NULL;
	}
	return true;
}

static bool on_dropped(struct listener *listener, void *owner, const struct exchange *exchange)
{
	struct merge *merge = (struct merge *)listener;
	struct exchange last = *exchange;
	struct account *account = exchange->note;
	bool has_other_row;

	if (merge->notes.jobs && owner && !merge->session->is_finishing)
		jobs_close(merge->notes.jobs, &last.operation, owner);
	if (!account)
		return !settings_want(merge->settings, exchange->role);
	if (!account->is_probed && account->twin && account->twin->has_ended) {
		last.operation.outcome = OUTCOME_LOST;
		report(merge, account, &last);
		return true;
	}
	has_other_row = account->is_duplicate || (account->is_probed && account->twin);
	if (!has_other_row && is_surely_open(merge, account)) {
		if (has_exited(merge, account)) {
			last.operation.outcome = OUTCOME_ABORTED;
			report(merge, account, &last);
			return true;
		}
		if (merge->session->is_finishing && keep_open(merge, account, &last))
			return true;
	}
	has_other_row |= account->twin != NULL;
	part(merge, account);
	account_free(merge, account);
	return has_other_row;
}

void merge_each_open(void *source, open_visitor_t *visit, void *context)
{
	struct merge *merge = source;

	for (struct list *link = merge->open.next; link != &merge->open; link = link->next) {
		struct account *account = list_item(link, struct account, link);

		/* Of twins, the bytes speak for both. */
		if (account->is_duplicate || (account->is_probed && account->twin) ||
		    !is_surely_open(merge, account))
			continue;
		visit(context, &account->exchange->operation, &account->was_shown_open);
	}
}

static void forget(void *context, struct process *process)
{
	struct merge *merge = context;

	for (struct list *link = merge->held.next; link != &merge->held;) {
		struct account *held = list_item(link, struct account, link);

		link = link->next;
		if (held->exchange->operation.origin.pid == (u32)process->pid)
			release(merge, held);
	}
}

static void warn_of_troubles(const struct listener *listener)
{
	if (listener->breaks)
		log_warn_once(
			"lost track of a connection, through bytes that were missed or malformed, and will resume at its next request; if records are lost too, raise --buffer-size");
	if (listener->cut_blocks)
		log_warn_once(
			"some HTTP/2 header blocks are too large or malformed, so some of their connections' fields are unknown");
	if (listener->unmatched)
		log_warn_once(
			"a connection pipelines, and some of its requests were missed, so responses cannot be paired with requests until it has been quiet for a second; start tracing before it connects");
}

static int tick(void *context, u64 horizon)
{
	struct merge *merge = context;
	struct account *held;

	warn_of_troubles(&merge->listener);
	totals.unpaired += merge->listener.unpaired;
	merge->listener.unpaired = 0;
	while ((held = first_of(&merge->held)) && held->held_at + WAIT <= horizon)
		release(merge, held);
	return 0;
}

static int finish(void *context)
{
	return tick(context, ~0ULL);
}

static void free_account_list(struct merge *merge, struct list *list)
{
	for (struct account *account; (account = first_of(list));) {
		if (account->twin && account->twin->has_ended)
			account_free(merge, account->twin);
		account_free(merge, account);
	}
}

static void free_merge(void *context)
{
	struct merge *merge = context;

	free_account_list(merge, &merge->open);
	free_account_list(merge, &merge->held);
	unmatched_free(&merge->unmatched);
	buf_free(&merge->notes.route);
}

struct merge *merge_new(struct session *session, const struct settings *settings, struct sink next,
			struct jobs *jobs)
{
	static const struct consumer_type type = {
		.forget = forget, .tick = tick, .finish = finish, .free = free_merge
	};
	struct merge *merge = consumer_new(session, &type, sizeof(*merge));

	if (!merge)
		return NULL;
	*merge = (struct merge){ { settings->starts ? on_begun : NULL, on_ended, settings->headers,
				   on_opened, on_dropped },
				 session,
				 settings,
				 next,
				 { jobs, &settings->routes } };
	list_init(&merge->open);
	list_init(&merge->held);
	return merge;
}

struct listener *merge_listener(struct merge *merge)
{
	return &merge->listener;
}

struct listener *merge_probes(struct merge *merge, const struct producer *probes)
{
	merge->probes = probes;
	return &merge->listener;
}
