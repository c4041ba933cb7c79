// SPDX-License-Identifier: MIT
/* Tables of well-known probes: their arguments, their dangers, and when they fire. */
#include "probe/known.h"

#include <stdio.h>

#include "util/glob.h"

/* clang-format off */
#define INT(name, n)			{ #name, n, ARG_INT }
#define UINT(name, n)			{ #name, n, ARG_UINT }
#define HEX(name, n)			{ #name, n, ARG_HEX }
#define STR(name, n)			{ #name, n, ARG_STR }
#define COUNTED(name, n, length_n)	{ #name, n, ARG_STR, .length = (length_n) + 1 }
#define FIELD(name, n, type, at, size)	{ #name, n, type, .field_size = (size), .field_offset = (at) }
#define EMBEDDED(name, n, at)		{ #name, n, ARG_STR, .field_offset = (at) }
#define ARGS(...)			(const struct arg[]){ __VA_ARGS__, {} }

#define NODE_CONNECTION(n) \
	STR(remote, (n) + 1), INT(port, (n) + 2), FIELD(buffered, n, ARG_INT, 16, 4)
#define JAVA_METHOD \
	INT(thread, 0), COUNTED(class, 1, 2), COUNTED(method, 3, 4), COUNTED(signature, 5, 6)
#define PG_BLOCK \
	INT(fork, 0), UINT(block, 1), UINT(tablespace, 2), UINT(database, 3), UINT(relation, 4)
#define SDK_HTTP \
	UINT(id, 0), UINT(role, 1), COUNTED(method, 2, 3), COUNTED(url, 4, 5)
/* Fields of struct pk_http_details. A text is an address and then a length. */
#define SDK_NUMBER(name, at) \
	{ #name, 8, ARG_UINT, .field_size = 8, .field_offset = (at), .struct_size = (at) + 8 }
#define SDK_TEXT(name, at) \
	{ #name, 8, ARG_STR, .length = 8 + 1, .field_size = 8, .field_offset = (at), \
	  .length_offset = (at) + 8, .struct_size = (at) + 16 }

static const struct known_probe probes[] = {
	{ "node", "http__server__request", 7,
	  ARGS(STR(method, 4), STR(url, 5), FIELD(forwarded_for, 0, ARG_STR, 24, 8),
	       NODE_CONNECTION(1), INT(fd, 6)) },
	{ "node", "http__client__request", 7,
	  ARGS(STR(method, 4), STR(url, 5), NODE_CONNECTION(1), INT(fd, 6)) },
	{ "node", "http__*__response net__server__connection net__stream__end", 4,
	  ARGS(NODE_CONNECTION(0), INT(fd, 3)) },
	{ "node", "gc__start gc__done", 3, ARGS(INT(type, 0), INT(flags, 1), HEX(isolate, 2)) },

	{ "tide", "startroute", 4, ARGS(STR(method, 0), STR(path, 1), INT(id, 2), STR(headers, 3)) },
	{ "tide", "startroute", 3, ARGS(STR(method, 0), STR(path, 1), INT(id, 2)) },
	{ "tide", "endroute", 5,
	  ARGS(STR(method, 0), STR(path, 1), INT(id, 2), INT(status, 3), STR(headers, 4)) },
	{ "tide", "fire startroute", 2, ARGS(STR(tag, 0), STR(data, 1)) },

	{ "perfspan", "enter exit", 3, ARGS(UINT(id, 0), COUNTED(name, 2, 1)) },

	{ "probekit", "span__begin", 3, ARGS(UINT(id, 0), COUNTED(name, 1, 2)) },
	{ "probekit", "span__end", 4, ARGS(UINT(id, 0), COUNTED(name, 1, 2), UINT(duration_ns, 3)) },
	{ "probekit", "http__begin", 6, ARGS(SDK_HTTP) },
	{ "probekit", "http__end", 9,
	  ARGS(SDK_HTTP, UINT(duration_ns, 6), UINT(status, 7), SDK_TEXT(route, 8),
	       SDK_TEXT(peer, 24), SDK_NUMBER(request_bytes, 40), SDK_NUMBER(response_bytes, 48)) },

	{ "python", "function__entry function__return line", 3,
	  ARGS(STR(file, 0), STR(function, 1), INT(line, 2)) },
	{ "python", "gc__start", 1, ARGS(INT(generation, 0)) },
	{ "python", "gc__done", 1, ARGS(INT(collected, 0)) },
	{ "python", "import__find__load__start", 1, ARGS(STR(module, 0)) },
	{ "python", "import__find__load__done", 2, ARGS(STR(module, 0), INT(found, 1)) },
	{ "python", "audit", 2, ARGS(STR(event, 0), HEX(tuple, 1)) },

	{ "ruby", "method__entry method__return cmethod__entry cmethod__return", 4,
	  ARGS(STR(class, 0), STR(method, 1), STR(file, 2), INT(line, 3)) },
	{ "ruby", "require__* find__require__* load__*", 3,
	  ARGS(STR(path, 0), STR(file, 1), INT(line, 2)) },
	{ "ruby", "raise object__create method__cache__clear", 3,
	  ARGS(STR(class, 0), STR(file, 1), INT(line, 2)) },
	{ "ruby", "array__create hash__create string__create", 3,
	  ARGS(INT(length, 0), STR(file, 1), INT(line, 2)) },
	{ "ruby", "symbol__create", 3, ARGS(STR(symbol, 0), STR(file, 1), INT(line, 2)) },
	{ "ruby", "parse__begin parse__end", 2, ARGS(STR(file, 0), INT(line, 1)) },

	{ "hotspot", "gc__begin", 1, ARGS(UINT(full, 0)) },
	{ "hotspot", "vmops__*", 3, ARGS(COUNTED(operation, 0, 1), INT(mode, 2)) },
	{ "hotspot", "mem__pool__gc__*", 8,
	  ARGS(COUNTED(manager, 0, 1), COUNTED(pool, 2, 3), UINT(initial, 4), UINT(used, 5),
	       UINT(committed, 6), INT(max, 7)) },
	{ "hotspot", "class__loaded class__unloaded", 4,
	  ARGS(COUNTED(class, 0, 1), HEX(loader, 2), UINT(shared, 3)) },
	{ "hotspot", "class__initialization__*", 4,
	  ARGS(COUNTED(class, 0, 1), HEX(loader, 2), INT(thread_type, 3)) },
	{ "hotspot", "class__initialization__*", 5,
	  ARGS(COUNTED(class, 0, 1), HEX(loader, 2), INT(thread_type, 3), UINT(waited, 4)) },
	{ "hotspot", "thread__start thread__stop", 5,
	  ARGS(COUNTED(name, 0, 1), UINT(thread, 2), UINT(tid, 3), UINT(daemon, 4)) },
	{ "hotspot", "thread__sleep__begin", 1, ARGS(INT(time, 0)) },
	{ "hotspot", "thread__sleep__end", 1, ARGS(INT(interrupted, 0)) },
	{ "hotspot", "thread__park__begin", 3, ARGS(HEX(parker, 0), INT(absolute, 1), INT(time, 2)) },
	{ "hotspot", "thread__park__end thread__unpark", 1, ARGS(HEX(parker, 0)) },
	{ "hotspot", "method__entry method__return", 7, ARGS(JAVA_METHOD) },
	{ "hotspot", "method__compile__begin", 8,
	  ARGS(COUNTED(compiler, 0, 1), COUNTED(class, 2, 3), COUNTED(method, 4, 5),
	       COUNTED(signature, 6, 7)) },
	{ "hotspot", "method__compile__end", 9,
	  ARGS(COUNTED(compiler, 0, 1), COUNTED(class, 2, 3), COUNTED(method, 4, 5),
	       COUNTED(signature, 6, 7), UINT(success, 8)) },
	{ "hotspot", "compiled__method__load", 8,
	  ARGS(COUNTED(class, 0, 1), COUNTED(method, 2, 3), COUNTED(signature, 4, 5),
	       HEX(code, 6), UINT(size, 7)) },
	{ "hotspot", "compiled__method__unload", 6,
	  ARGS(COUNTED(class, 0, 1), COUNTED(method, 2, 3), COUNTED(signature, 4, 5)) },
	{ "hotspot", "monitor__*", 4, ARGS(INT(thread, 0), HEX(monitor, 1), COUNTED(class, 2, 3)) },
	{ "hotspot", "monitor__wait", 5,
	  ARGS(INT(thread, 0), HEX(monitor, 1), COUNTED(class, 2, 3), INT(timeout_ms, 4)) },
	{ "hotspot", "object__alloc", 4, ARGS(INT(thread, 0), COUNTED(class, 1, 2), UINT(size, 3)) },

	{ "postgresql", "query__start query__done query__parse__* query__rewrite__*", 1,
	  ARGS(STR(query, 0)) },
	{ "postgresql", "statement__status", 1, ARGS(STR(status, 0)) },
	{ "postgresql", "transaction__*", 1, ARGS(UINT(transaction, 0)) },
	{ "postgresql", "lwlock__release", 1, ARGS(STR(tranche, 0)) },
	{ "postgresql", "lwlock__*", 2, ARGS(STR(tranche, 0), INT(mode, 1)) },
	{ "postgresql", "lock__wait__*", 6,
	  ARGS(UINT(field1, 0), UINT(field2, 1), UINT(field3, 2), UINT(field4, 3),
	       UINT(lock_type, 4), INT(mode, 5)) },
	{ "postgresql", "checkpoint__start", 1, ARGS(HEX(flags, 0)) },
	{ "postgresql", "checkpoint__done", 5,
	  ARGS(INT(written, 0), INT(buffers, 1), INT(added, 2), INT(removed, 3), INT(recycled, 4)) },
	{ "postgresql", "sort__done", 2, ARGS(UINT(external, 0), INT(space, 1)) },
	{ "postgresql", "buffer__flush__* buffer__write__dirty__*", 5, ARGS(PG_BLOCK) },
	{ "postgresql", "buffer__read__start", 7, ARGS(PG_BLOCK, INT(backend, 5), UINT(extend, 6)) },
	{ "postgresql", "buffer__read__done", 8,
	  ARGS(PG_BLOCK, INT(backend, 5), UINT(extend, 6), UINT(found, 7)) },
	{ "postgresql", "smgr__md__*__start", 6, ARGS(PG_BLOCK, INT(backend, 5)) },
	{ "postgresql", "smgr__md__*__done", 8,
	  ARGS(PG_BLOCK, INT(backend, 5), INT(bytes, 6), INT(requested, 7)) },

	{ "php", "request__startup request__shutdown", 3,
	  ARGS(STR(file, 0), STR(uri, 1), STR(method, 2)) },
	{ "php", "compile__file__*", 2, ARGS(STR(file, 0), STR(as_given, 1)) },
	{ "php", "execute__*", 2, ARGS(STR(file, 0), INT(line, 1)) },
	{ "php", "function__*", 5,
	  ARGS(STR(function, 0), STR(file, 1), INT(line, 2), STR(class, 3), STR(scope, 4)) },
	{ "php", "exception__thrown", 1, ARGS(STR(class, 0)) },
	/* PHP declares a char *, and passes its zend_string. */
	{ "php", "exception__caught", 1, ARGS(EMBEDDED(class, 0, 24)) },
	{ "php", "error", 3, ARGS(STR(message, 0), STR(file, 1), INT(line, 2)) },
};
/* clang-format on */

struct remark {
	const char *provider;
	const char *names;
	const char *text;
	bool fires_by_default;
};

static const struct remark harms[] = {
	/* Debian's 3.11.2 survives it, but a note does not say which release it is in. */
	{ "python", "line", "it is reported to crash Python 3.11.0" },
};

static const struct remark conditions[] = {
	{ "php", "compile__* execute__* function__*",
	  "PHP fires it only if started with USE_ZEND_DTRACE=1" },
	{ "php", "error", "Debian's PHP 8.2 does not fire it, even with USE_ZEND_DTRACE=1" },
	{ "python", "function__entry",
	  "Python 3.11 fires it for ordinary calls only while python:line is traced too" },
	{ "hotspot", "method__entry method__return",
	  "the JVM fires it only with -XX:+DTraceMethodProbes" },
	{ "hotspot", "object__alloc", "the JVM fires it only with -XX:+DTraceAllocProbes" },
	{ "hotspot", "monitor__*", "the JVM fires it only with -XX:+DTraceMonitorProbes" },
	{ "ruby", "method__entry method__return",
	  "Ruby fires it only while a TracePoint is enabled" },
	{ "postgresql", "query__start query__done",
	  "prepared statements fire query__execute__start and query__execute__done instead", true },
};

static bool is_listed(const struct usdt *usdt, const char *provider, const char *names)
{
	char glob[64];

	if (!streq(usdt->provider, provider))
		return false;
	for (size_t len; (len = strcspn(names, " ")); names += len + (names[len] == ' ')) {
		snprintf(glob, sizeof(glob), "%.*s", (int)len, names);
		if (glob_matches(glob, usdt->name))
			return true;
	}
	return false;
}

const struct known_probe *known_probe(const struct usdt *usdt)
{
	struct operands operands;

	operands_parse(usdt->arguments, &(struct operand_context){}, &operands);
	array_for_each(probe, probes) {
		if (probe->arg_count == operands.count &&
		    is_listed(usdt, probe->provider, probe->names))
			return probe;
	}
	return NULL;
}

bool known_has_arg(const char *name)
{
	array_for_each(probe, probes) {
		for (const struct arg *arg = probe->args; arg->name[0]; arg++) {
			if (streq(arg->name, name))
				return true;
		}
	}
	return false;
}

static const struct remark *find_remark(const struct usdt *usdt, const struct remark *remarks,
					size_t count)
{
	static const struct remark none = { .fires_by_default = true };

	for (size_t i = 0; i < count; i++) {
		if (is_listed(usdt, remarks[i].provider, remarks[i].names))
			return &remarks[i];
	}
	return &none;
}

const char *known_harm(const struct usdt *usdt)
{
	return find_remark(usdt, harms, ARRAY_SIZE(harms))->text;
}

const char *known_condition(const struct usdt *usdt)
{
	return find_remark(usdt, conditions, ARRAY_SIZE(conditions))->text;
}

bool known_fires_by_default(const struct usdt *usdt)
{
	return find_remark(usdt, conditions, ARRAY_SIZE(conditions))->fires_by_default;
}
