// SPDX-License-Identifier: MIT
/* The session's list of consumers. */
#include "trace/consumer.h"

void *consumer_new(struct session *session, const struct consumer_type *type, size_t size)
{
	struct consumer *consumer = calloc(1, sizeof(*consumer) + size);

	if (!consumer || vec_push(&session->consumers, consumer)) {
		session->is_short_of_memory = true;
		free(consumer);
		return NULL;
	}
	consumer->type = type;
	return consumer->context;
}

u16 consumer_id(const struct session *session, const void *context)
{
	u16 id = 0;

	while (id < session->consumers.len && session->consumers.items[id]->context != context)
		id++;
	return id;
}

void consumers_free(struct session *session)
{
	consumers_tell(session, free);
	vec_for_each(consumer, &session->consumers)
		free(*consumer);
	vec_free(&session->consumers);
}
