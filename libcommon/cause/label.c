// SPDX-License-Identifier: MIT
/* A label is stored as each of its values in turn: a header, and then the text. */
#include "cause/label.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include "cause/own.h"
#include "net/channel.h"

#define DNS_PORT 53
#define LABEL_BYTES_MAX 8192 /* more than the longest route and statement together */

struct header {
	const char *name;
	u32 len;
	u16 kind;
	u16 cut;
};

static struct map interned;

const struct label *label_new(const struct value *values, size_t count)
{
	char bytes[LABEL_BYTES_MAX + LABEL_VALUES_MAX * sizeof(struct header)], *end = bytes;
	size_t room = LABEL_BYTES_MAX;

	for (size_t i = 0; i < min(count, (size_t)LABEL_VALUES_MAX); i++) {
		bool is_text = values[i].kind == VALUE_TEXT;
		size_t len = is_text ? min(values[i].len, room) : 0;
		struct header header = { values[i].name, len, is_text ? VALUE_TEXT : VALUE_UNKNOWN,
					 is_text && (values[i].cut || len < values[i].len) };

		end = mempcpy(end, &header, sizeof(header));
		end = len ? mempcpy(end, values[i].text, len) : end;
		room -= len;
	}
	return intern(&interned, bytes, end - bytes);
}

const struct label *label_of_peer(const struct peer_address *peer)
{
	struct channel channel = {};
	bool is_dns = peer->family != AF_UNIX && ntohs(peer->port) == DNS_PORT;

	channel_set_address(&channel, peer);
	if (!*channel.peer)
		return NULL;
	return label_new(
		(struct value[]){ value_named("protocol", value_text(is_dns ? "dns" : NULL)),
				  value_named("peer", value_text(channel.peer)) },
		2);
}

size_t label_values(const struct label *label, struct value values[LABEL_VALUES_MAX])
{
	size_t count = 0;

	for (size_t at = 0; at < intern_size(label); count++) {
		const char *text = (const char *)label + at + sizeof(struct header);
		struct header header;

		memcpy(&header, text - sizeof(header), sizeof(header));
		values[count] = (struct value){ header.kind, header.cut, header.name, .text = text,
						.len = header.len };
		at += sizeof(header) + header.len;
	}
	return count;
}

const struct kept_stack *stack_keep(const struct stack *stack)
{
	union {
		struct kept_stack kept;
		char room[sizeof(struct kept_stack) + STACK_FRAMES_MAX * sizeof(void *)];
	} copy;

	copy.kept = (struct kept_stack){ own_frame(stack), stack->end };
	for (size_t i = 0; i < stack->depth; i++) {
		if (stack->frames[i]->kind != FRAME_KERNEL)
			copy.kept.frames[copy.kept.depth++] = stack->frames[i];
	}
	return intern(&interned, &copy, sizeof(copy.kept) + copy.kept.depth * sizeof(void *));
}
