// SPDX-License-Identifier: MIT
/* Twins overlap in time, and have the same process, role, method and, as a rule, path. */
#include "account.h"

#include "proto/http/route.h"

/* How many accounts one search looks at, so that its cost does not grow with the number open. */
#define SEARCH_MAX 256
#define RECENT_MAX 32

static struct slice path_of(const struct exchange *exchange)
{
	return url_path(slice_of(&exchange->url));
}

static void make_key(struct buf *key, const struct exchange *exchange, bool is_probed)
{
	struct slice path = path_of(exchange);

	key->len = 0;
	buf_add(key, &exchange->operation.origin.pid, sizeof(u32));
	buf_putc(key, (char)(exchange->role << 1 | is_probed));
	buf_add(key, exchange->method, sizeof(exchange->method));
	buf_add(key, path.data, path.len);
}

void unmatched_add(struct unmatched *unmatched, struct account *account)
{
	struct buf *key = &unmatched->key;
	struct list *list;

	make_key(key, account->exchange, account->is_probed);
	list = map_ensure(&unmatched->lists, key->data, key->len, sizeof(*list));
	if (!list)
		return;
	if (!list->next)
		list_init(list);
	list_append(list, &account->alike);
}

void unmatched_remove(struct unmatched *unmatched, struct account *account)
{
	struct list *neighbour = account->alike.next;

	if (list_is_empty(&account->alike))
		return;
	list_remove(&account->alike);
	/* A link that is left alone is the list's head. */
	if (list_is_empty(neighbour))
		map_remove(&unmatched->lists, neighbour);
}

void unmatched_free(struct unmatched *unmatched)
{
	map_free(&unmatched->lists);
	buf_free(&unmatched->key);
}

static u32 thread_of(const struct account *account)
{
	return account->exchange->operation.origin.tid;
}

/* The oldest on the same thread, or else the oldest. */
static struct account *find_by_path(const struct account *account, struct unmatched *unmatched)
{
	struct buf *key = &unmatched->key;
	struct list *list, *link;

	make_key(key, account->exchange, !account->is_probed);
	list = map_find(&unmatched->lists, key->data, key->len);
	if (!list)
		return NULL;
	link = list->next;
	for (int i = 0; link != list && i < SEARCH_MAX; link = link->next, i++) {
		if (thread_of(list_item(link, struct account, alike)) == thread_of(account))
			return list_item(link, struct account, alike);
	}
	return list_item(list->next, struct account, alike);
}

static bool may_be_twins(const struct account *a, const struct account *b)
{
	const struct exchange *first = a->exchange, *second = b->exchange;

	return a->is_probed != b->is_probed && !b->twin && !b->is_duplicate &&
	       first->operation.origin.pid == second->operation.origin.pid &&
	       first->role == second->role &&
	       (!*first->method || !*second->method || streq(first->method, second->method));
}

/*
 * A program may decode or rewrite the path that it announces, and ours may be cut or unknown. Then
 * the twin is the thread's latest request, if the two came in their natural order: a server reads
 * a request and then announces it, and a client announces one and then writes it.
 */
static struct account *find_by_thread(const struct account *account, const struct list *open)
{
	struct list *link = open->prev;

	if (account->is_probed != (account->exchange->role == ROLE_SERVER))
		return NULL;
	for (int i = 0; link != open && i < RECENT_MAX; link = link->prev, i++) {
		struct account *other = list_item(link, struct account, link);

		if (thread_of(other) == thread_of(account) &&
		    other->exchange->role == account->exchange->role)
			return may_be_twins(account, other) ? other : NULL;
	}
	return NULL;
}

struct account *account_find_open_twin(const struct account *account, struct unmatched *unmatched,
				       const struct list *open)
{
	return find_by_path(account, unmatched) ?: find_by_thread(account, open);
}

struct account *account_find_ended_twin(const struct account *account, const struct list *ended)
{
	struct slice path = path_of(account->exchange);
	struct list *link = ended->prev;

	for (int i = 0; link != ended && i < SEARCH_MAX; link = link->prev, i++) {
		struct account *other = list_item(link, struct account, link);
		struct slice other_path = path_of(other->exchange);

		if (may_be_twins(account, other) &&
		    other->exchange->operation.end >= account->exchange->operation.start &&
		    path.len == other_path.len &&
		    (!path.len || !memcmp(path.data, other_path.data, path.len)))
			return other;
	}
	return NULL;
}

/* The request lasts from the earlier start to the later end. */
static void combine_times(struct operation *both, const struct operation *probed)
{
	if (!probed->start)
		return;
	if (!both->start || probed->start < both->start) {
		both->start = probed->start;
		both->dequeued = 0;
	}
	both->end = max(both->end, probed->end);
}

struct exchange exchange_of_twins(const struct exchange *bytes, const struct exchange *probed,
				  struct channel *channel)
{
	struct exchange both = *bytes;

	combine_times(&both.operation, &probed->operation);
	if (bytes->operation.outcome == OUTCOME_LOST)
		both.operation.outcome = probed->operation.outcome;
	if (both.operation.outcome == OUTCOME_COMPLETE)
		both.status = both.status ?: probed->status;
	if (!*both.method)
		memcpy(both.method, probed->method, sizeof(both.method));
	if (!both.url.len) {
		both.url = probed->url;
		both.url_cut = probed->url_cut;
	}
	*channel = *bytes->channel;
	channel->source = probed->channel->source;
	if (*probed->channel->peer)
		memcpy(channel->peer, probed->channel->peer, sizeof(channel->peer));
	for (enum http_side side = HTTP_REQUEST; side <= HTTP_RESPONSE; side++)
		both.bytes[side] = probed->bytes[side] ?: both.bytes[side];
	both.route = probed->route;
	both.channel = channel;
	return both;
}
