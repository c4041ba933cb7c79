// SPDX-License-Identifier: MIT-0
/* The provider that Node had until version 18. Old scripts rely on these layouts and orders. */
#include "node_probes.h"

#include <probekit/probe.h>
#include <stdlib.h>

#include "values.h"

struct connection {
	int32_t fd;
	int32_t port;
	char *remote;
	int32_t buffered;
};

struct client_request {
	char *url;
	char *method;
};

struct server_request {
	uint64_t version;
	char *url;
	char *method;
	char *forwarded_for;
	char *reserved[8];
};

/* What preload.js passes to each probe, in this order. The last three are for requests. */
enum argument {
	FD,
	PORT,
	REMOTE,
	BUFFERED,
	METHOD,
	URL,
	FORWARDED_FOR,
	ARGUMENT_COUNT
};

struct event {
	struct connection connection;
	struct server_request server;
	struct client_request client;
};

static void read_event(napi_env env, napi_callback_info call, struct event *event)
{
	napi_value args[ARGUMENT_COUNT];

	get_arguments(env, call, args, ARGUMENT_COUNT);
	*event = (struct event){ .server.version = 1 };
	napi_get_value_int32(env, args[FD], &event->connection.fd);
	napi_get_value_int32(env, args[PORT], &event->connection.port);
	napi_get_value_int32(env, args[BUFFERED], &event->connection.buffered);
	event->connection.remote = copy_text(env, args[REMOTE]);
	event->client.method = event->server.method = copy_text(env, args[METHOD]);
	event->client.url = event->server.url = copy_text(env, args[URL]);
	event->server.forwarded_for = copy_text(env, args[FORWARDED_FOR]);
}

static void free_event(struct event *event)
{
	free(event->connection.remote);
	free(event->server.method);
	free(event->server.url);
	free(event->server.forwarded_for);
}

#define PEER &event.connection, event.connection.remote, event.connection.port
#define CONNECTION PEER, event.connection.fd
#define REQUEST(role) &event.role, PEER, event.role.method, event.role.url, event.connection.fd

/* A probe's name has to be a literal, so each has a function of its own. */
#define DEFINE_PROBE(name, ...)                                       \
	static napi_value name(napi_env env, napi_callback_info call) \
	{                                                             \
		struct event event;                                   \
                                                                      \
		read_event(env, call, &event);                        \
		PK_PROBE(node, name, __VA_ARGS__);                    \
		free_event(&event);                                   \
		return NULL;                                          \
	}

DEFINE_PROBE(http__server__request, REQUEST(server))
DEFINE_PROBE(http__server__response, CONNECTION)
DEFINE_PROBE(http__client__request, REQUEST(client))
DEFINE_PROBE(http__client__response, CONNECTION)
DEFINE_PROBE(net__server__connection, CONNECTION)
DEFINE_PROBE(net__stream__end, CONNECTION)

/*
 * Node-API has no GC callbacks, so these are methods of v8::Isolate. Their signatures are stable
 * across V8 versions. Declared as weak symbols, they let one build run on all versions, and still
 * load where they are missing.
 */
#define ISOLATE_METHOD(mangled) __asm__("_ZN2v87Isolate" mangled) __attribute__((weak))
#define GC_PARAMETERS "EPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_"
#define ALL_GC_TYPES (-1)

typedef void gc_callback(void *isolate, int type, int flags, void *data);
typedef void add_gc_callback(void *isolate, gc_callback *callback, void *data, int types);

void *current_isolate(void) ISOLATE_METHOD("10GetCurrentEv");
add_gc_callback add_gc_prologue ISOLATE_METHOD("21AddGCPrologueCallback" GC_PARAMETERS);
add_gc_callback add_gc_epilogue ISOLATE_METHOD("21AddGCEpilogueCallback" GC_PARAMETERS);

static void on_gc_start(void *isolate, int type, int flags, void *data)
{
	(void)data;
	PK_PROBE(node, gc__start, type, flags, isolate);
}

static void on_gc_done(void *isolate, int type, int flags, void *data)
{
	(void)data;
	PK_PROBE(node, gc__done, type, flags, isolate);
}

/* watchCollections(), once in each thread */
static napi_value watch_collections(napi_env env, napi_callback_info call)
{
	(void)call;
	if (!current_isolate || !add_gc_prologue || !add_gc_epilogue) {
		napi_throw_error(env, NULL, "this Node does not export V8's callbacks");
		return NULL;
	}
	add_gc_prologue(current_isolate(), on_gc_start, NULL, ALL_GC_TYPES);
	add_gc_epilogue(current_isolate(), on_gc_done, NULL, ALL_GC_TYPES);
	return NULL;
}

static void export_probe(napi_env env, napi_value exports, const char *name, napi_callback fire,
			 const volatile uint16_t *semaphore)
{
	napi_value probe;

	if (napi_create_object(env, &probe))
		return;
	export_function(env, probe, "fire", fire);
	napi_set_named_property(env, probe, "semaphore", view_semaphore(env, semaphore));
	napi_set_named_property(env, exports, name, probe);
}

#define EXPORT_PROBE(name) \
	export_probe(env, exports, #name, name, PK_I_SEMAPHORE_AT(PK_I_SEMAPHORE(node, name)))

void export_node_probes(napi_env env, napi_value exports)
{
	EXPORT_PROBE(http__server__request);
	EXPORT_PROBE(http__server__response);
	EXPORT_PROBE(http__client__request);
	EXPORT_PROBE(http__client__response);
	EXPORT_PROBE(net__server__connection);
	EXPORT_PROBE(net__stream__end);
	export_function(env, exports, "watchCollections", watch_collections);
}
