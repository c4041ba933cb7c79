// SPDX-License-Identifier: MIT
/* The table of parts, and that of the functions in which runtimes wait. */
#include "cause/part.h"

#include "util/glob.h"

/* The user frames nearest to the wait. Those further out say little about it. */
#define FRAMES_SEARCHED 20

struct waiting_function {
	const char *glob;
	enum part from, to;
};

/* Of the rows that match, the last wins. So a specific row follows the general one. */
static const struct waiting_function waiting_functions[] = {
	/* The JVM and Ruby sleep on a condition variable. */
	{ "JVM_Sleep*", PART_LOCK, PART_SLEEP },
	{ "java.lang.Thread.sleep*", PART_LOCK, PART_SLEEP },
	{ "sleep", PART_LOCK, PART_SLEEP },

	/* Ruby's main thread polls a descriptor instead. Its conditions wait by Mutex#sleep. */
	{ "sleep", PART_OTHER, PART_SLEEP },
	{ "rb_mutex_sleep", PART_OTHER, PART_LOCK },
	{ "rb_mutex_sleep", PART_LOCK, PART_LOCK },

	/* These leave the socket to a thread that polls, and wait for that. */
	{ "org.apache.tomcat.util.net.SocketWrapperBase.*", PART_LOCK, PART_PEER },
	{ "org.apache.tomcat.util.net.NioEndpoint$NioSocketWrapper.*", PART_LOCK, PART_PEER },
	{ "jdk.internal.net.http.HttpClientImpl.send", PART_LOCK, PART_CALL },

	/* Psycopg uses epoll for its one socket. */
	{ "Connection.wait", PART_OTHER, PART_CALL },
	{ "wait_conn", PART_OTHER, PART_CALL },

	/* PostgreSQL waits for everything in epoll. */
	{ "ProcSleep", PART_OTHER, PART_LOCK },
	{ "pg_sleep", PART_OTHER, PART_SLEEP },

	/* MySQL's SLEEP() waits on a condition variable. */
	{ "Item_func_sleep::val_int*", PART_LOCK, PART_SLEEP },

	/* Parked goroutines. */
	{ "time.Sleep", PART_OTHER, PART_SLEEP },
	{ "runtime.chanrecv", PART_OTHER, PART_LOCK },
	{ "runtime.chansend", PART_OTHER, PART_LOCK },
	{ "runtime.selectgo", PART_OTHER, PART_LOCK },
	{ "runtime.semacquire*", PART_OTHER, PART_LOCK },
	{ "sync.runtime_notifyListWait", PART_OTHER, PART_LOCK },
	{ "runtime.netpollblock", PART_OTHER, PART_CALL },
	{ "internal/poll.(*FD).Accept", PART_OTHER, PART_PEER },
	{ "net/http.(*connReader).*", PART_OTHER, PART_PEER },
	{ "net/http.checkConnErrorWriter.*", PART_OTHER, PART_PEER },
	{ "net/http.(*persistConn).roundTrip", PART_OTHER, PART_CALL },
	{ "net/http.(*persistConn).roundTrip", PART_LOCK, PART_CALL },
	{ "runtime.gcStart", PART_LOCK, PART_GC },
	{ "runtime.gcMarkDone", PART_LOCK, PART_GC },
	{ "runtime.gcAssistAlloc", PART_OTHER, PART_GC },
	{ "runtime.gcStart", PART_OTHER, PART_GC },
	{ "runtime.gcWaitOnMark", PART_OTHER, PART_GC },
};

const char *part_name(enum part part)
{
	static const char *const names[PART_COUNT] = {
		[PART_QUEUE] = "queue", [PART_CPU] = "cpu",	[PART_RUNQUEUE] = "runqueue",
		[PART_GC] = "gc",	[PART_CALL] = "call",	[PART_LOCK] = "lock",
		[PART_DISK] = "disk",	[PART_SLEEP] = "sleep", [PART_PEER] = "peer",
		[PART_OTHER] = "other",
	};

	return names[part];
}

enum part part_refine(enum part part, const struct stack *stack)
{
	enum part refined = part;
	size_t first = 0;

	while (first < stack->depth && stack->frames[first]->kind == FRAME_KERNEL)
		first++;
	array_for_each(row, waiting_functions) {
		for (size_t i = first;
		     row->from == part && i < min(stack->depth, first + FRAMES_SEARCHED); i++) {
			if (glob_matches(row->glob, stack->frames[i]->function))
				refined = row->to;
		}
	}
	return refined;
}
