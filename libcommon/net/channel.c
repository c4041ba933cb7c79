// SPDX-License-Identifier: MIT
/* Peers as text. */
#include "net/channel.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "report/output.h"
#include "util/escape.h"

void channel_set_host(struct channel *channel, const char *host, size_t len, unsigned int port)
{
	bool is_v6 = memchr(host, ':', len);

	if (len && len + sizeof("[]:65535") <= PEER_SIZE)
		snprintf(channel->peer, sizeof(channel->peer), "%s%.*s%s:%u", is_v6 ? "[" : "",
			 (int)len, host, is_v6 ? "]" : "", port);
}

static void set_unix_address(struct channel *channel, const struct peer_address *peer)
{
	bool is_abstract = peer->address_len && !peer->address[0];

	snprintf(channel->peer, sizeof(channel->peer), "unix:%s%.*s", is_abstract ? "@" : "",
		 peer->address_len - is_abstract, peer->address + is_abstract);
}

void channel_set_address(struct channel *channel, const struct peer_address *peer)
{
	char host[INET6_ADDRSTRLEN];
	struct in6_addr address;
	bool is_mapped;

	memcpy(&address, peer->address, sizeof(address));
	is_mapped = peer->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	if (peer->family == AF_UNIX)
		set_unix_address(channel, peer);
	else if (peer->port &&
		 inet_ntop(is_mapped ? AF_INET : peer->family,
			   address.s6_addr + (is_mapped ? 12 : 0), host, sizeof(host)))
		channel_set_host(channel, host, strlen(host), ntohs(peer->port));
}

struct value channel_peer(const struct channel *channel)
{
	return value_unless_empty(channel->peer, strlen(channel->peer), false);
}

struct value channel_peer_cell(const struct channel *channel, char room[PEER_CELL_SIZE])
{
	const char *end = channel->peer + strlen(channel->peer), *tail = end;

	if (output.json || !starts_with(channel->peer, "unix:") ||
	    utf8_width(channel->peer, end - channel->peer) <= PEER_WIDTH)
		return channel_peer(channel);
	while (utf8_width(tail, end - tail) < PEER_WIDTH - strlen("unix:") - 1)
		tail--;
	snprintf(room, PEER_CELL_SIZE, "unix:…%s", tail);
	return value_text(room);
}

struct channel *channel_copy(const struct channel *channel)
{
	struct channel *copy = malloc(sizeof(*copy));

	if (copy)
		*copy = *channel;
	return copy;
}
