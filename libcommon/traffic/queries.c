// SPDX-License-Identifier: MIT
/* The table of database protocols, and what becomes of a query when it ends or is given up. */
#include "traffic/queries.h"

#include "process/procfs.h"
#include "proto/db/pairing.h"
#include "proto/mysql/mysql.h"
#include "proto/postgres/postgres.h"
#include "proto/redis/redis.h"
#include "report/totals.h"
#include "trace/process.h"
#include "util/list.h"

static const struct database {
	const char *name;
	enum speaks speaks;
	const struct protocol *protocol;
} databases[] = {
	{ "postgres", SPEAKS_POSTGRES, &postgres_protocol },
	{ "mysql", SPEAKS_MYSQL, &mysql_protocol },
	{ "redis", SPEAKS_REDIS, &redis_protocol },
};

struct queries {
	struct query_listener listener;
	struct session *session;
	const struct query_settings *settings;
	struct held_queries held; /* on their way to the next stage */
	struct jobs *jobs;
	struct list open; /* of struct open_query, the oldest first */
};

struct open_query {
	struct list link;
	struct query *query; /* its parser's, unless @is_copy */
	bool is_copy;
	bool was_shown;
};

static bool is_wanted(const struct queries *queries, enum role role)
{
	return queries->held.sink.take && roles_include(queries->settings->roles, role);
}

static void free_open(struct open_query *open)
{
	if (!open)
		return;
	list_remove(&open->link);
	if (open->is_copy)
		query_free(open->query);
	free(open);
}

/* A server's query is labelled by its key, and a client's as a call. */
static const struct label *label_of(const struct query *query)
{
	const struct value protocol = value_named("protocol", value_text(query->protocol));
	const struct value statement = value_named(
		"statement", value_unless_empty(query->statement.data, query->statement.len,
						query->statement_cut));
	const struct value key[] = { value_named("role", value_text(role_name(query->role))),
				     protocol, statement };
	const struct value call[] = { protocol, value_named("peer", channel_peer(query->channel)),
				      statement };

	return label_new(query->role == ROLE_SERVER ? key : call, ARRAY_SIZE(key));
}

static void on_opened(struct query_listener *listener, void *owner, struct query *query)
{
	struct queries *queries = (struct queries *)listener;
	struct stream *stream = owner;
	struct open_query *open;

	query->channel = &stream->channel;
	query->operation.stack_time = stream->write_time;
	stream->is_server = query->role == ROLE_SERVER;
	if (stream->join == JOIN_AT_ANSWER && !stream->is_recognised && !query->operation.start)
		query->operation.start = stream->request_at;
	pairing_note_opened(query);
	if (queries->jobs)
		jobs_open(queries->jobs, &query->operation, query->role, stream, label_of(query));
	open = is_wanted(queries, query->role) ? malloc(sizeof(*open)) : NULL;
	if (!open)
		return;
	*open = (struct open_query){ .query = query };
	list_init(&open->link);
	list_append(&queries->open, &open->link);
	query->note = open;
}

static void on_ended(struct query_listener *listener, void *owner, const struct query *query)
{
	struct queries *queries = (struct queries *)listener;
	struct stream *stream = owner;
	struct query end = *query;

	stream->is_recognised = true;
	if (queries->jobs)
		jobs_close(queries->jobs, &end.operation, stream);
	/* A connection keeps its role, so what is unwanted once stays so. */
	if (!is_wanted(queries, query->role)) {
		stream->is_spent |= !queries->jobs;
		return;
	}
	if (stream->is_refused && end.operation.outcome == OUTCOME_COMPLETE)
		end.operation.outcome = OUTCOME_ABORTED;
	end.channel = &stream->channel;
	pairing_note_socket(query->pairing, stream->has_more_due);
	held_queries_add(&queries->held, &end);
	free_open(query->note);
}

static bool has_exited(const struct queries *queries, pid_t pid)
{
	struct process_stat stat;

	return !process_find_living(queries->session, pid) &&
	       (proc_stat(pid, &stat) || stat.leader_is_exiting);
}

static void on_dropped(struct query_listener *listener, void *owner, const struct query *query)
{
	struct queries *queries = (struct queries *)listener;
	struct open_query *open = query->note;
	struct stream *stream = owner;
	struct query last = *query;

	if (queries->jobs && !queries->session->is_finishing)
		jobs_close(queries->jobs, &last.operation, stream);
	if (!open)
		return;
	if (queries->session->is_finishing && has_exited(queries, stream->pid)) {
		last.operation.outcome = OUTCOME_ABORTED;
		on_ended(listener, owner, &last);
		return;
	}
	if (queries->session->is_finishing) {
		open->query = (struct query *)operation_copy(&query->operation);
		open->is_copy = true;
		if (open->query)
			return;
	}
	totals.unpaired++;
	free_open(open);
}

void queries_each_open(void *queries, open_visitor_t *visit, void *context)
{
	struct list *list = &((struct queries *)queries)->open;

	for (struct list *link = list->next; link != list; link = link->next) {
		struct open_query *open = list_item(link, struct open_query, link);

		visit(context, &open->query->operation, &open->was_shown);
	}
}

static int tick(void *context, u64 horizon)
{
	struct queries *queries = context;
	struct query_listener *listener = &queries->listener;

	held_queries_tick(&queries->held, horizon);
	if (queries->held.has_lost)
		log_warn_once(
			"a client that pipelines was joined while answers may have been due, so its queries are lost until it pauses; to time them all, trace it from before it connects");
	if (listener->gss_encrypted)
		log_warn_once(
			"some PostgreSQL connections are encrypted by GSSAPI, and their queries cannot be seen; set gssencmode=disable in the client, and use TLS");
	if (listener->breaks)
		log_warn_once(
			"lost track of a database connection, through bytes that were missed or malformed, and will resume at its next query; if records are lost too, raise --buffer-size");
	if (listener->compressed)
		log_warn_once(
			"some database connections are compressed, and their queries cannot be seen; turn compression off in the client");
	totals.lost += listener->breaks;
	totals.unpaired += listener->unpaired;
	listener->breaks = listener->unpaired = 0;
	return 0;
}

static int finish(void *context)
{
	return tick(context, ~0ULL);
}

static void free_queries(void *context)
{
	struct list *list = &((struct queries *)context)->open;

	for (struct list *link = list->next, *next; link != list; link = next) {
		next = link->next;
		free_open(list_item(link, struct open_query, link));
	}
}

struct queries *queries_new(struct session *session, const struct query_settings *settings,
			    struct sink next, struct jobs *jobs)
{
	static const struct consumer_type type = { .tick = tick,
						   .finish = finish,
						   .free = free_queries };
	struct queries *queries = consumer_new(session, &type, sizeof(*queries));

	if (!queries)
		return NULL;
	*queries = (struct queries){ { on_opened, on_ended, on_dropped, settings->reveal },
				     session,
				     settings,
				     .jobs = jobs };
	held_queries_init(&queries->held, next);
	list_init(&queries->open);
	return queries;
}

static const struct database *find_database(const char *name)
{
	array_for_each(database, databases) {
		if (streq(database->name, name))
			return database;
	}
	return NULL;
}

int queries_add_protocols(struct queries *queries, struct stream_reader *reader)
{
	u32 wanted = 0;

	vec_for_each(name, &queries->settings->protocols) {
		const struct database *database = find_database(*name);

		if (!database)
			return fail_usage(
				"unknown protocol '%s'; choose from postgres, mysql and redis",
				*name);
		wanted |= database->speaks;
	}
	array_for_each(database, databases) {
		if (!wanted || wanted & database->speaks)
			stream_reader_add(reader, database->protocol, database->speaks,
					  &queries->listener);
	}
	return 0;
}
