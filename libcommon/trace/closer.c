// SPDX-License-Identifier: MIT
/* Closes BPF links in the background; closer.h says why. */
#include "trace/closer.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "process/procfs.h"

/* A thread closes ten links a second, and a fork storm leaves thousands. */
#define THREADS_MAX 256
#define STACK_SIZE (256 << 10)
#define POLL_MICROSECONDS 500

typedef VEC(int) fds_t;

/* Process-wide, like the descriptor table. */
static fds_t live, idle;
static atomic_uint threads;
static int socket_to_child = -1;

void closer_add(int link, bool is_live)
{
	if (vec_push(is_live ? &live : &idle, link))
		close(link);
}

static void *close_link(void *link)
{
	close((int)(intptr_t)link);
	threads--;
	return NULL;
}

/* One thread for each link. What exceeds THREADS_MAX stays in @queue. */
static void start_threads(fds_t *queue)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	while (queue->len && threads < THREADS_MAX) {
		void *link = (void *)(intptr_t)queue->items[--queue->len];

		threads++;
		if (pthread_create(&thread, &attr, close_link, link))
			close_link(link);
	}
	pthread_attr_destroy(&attr);
}

void closer_flush(void)
{
	start_threads(&live);
	start_threads(&idle);
}

static void close_queue_until(fds_t *queue, bool (*is_done)(void))
{
	for (start_threads(queue); queue->len || !is_done(); start_threads(queue))
		usleep(POLL_MICROSECONDS);
}

static bool threads_have_ended(void)
{
	return !threads;
}

/*
 * Whether every thread but the caller has reached the grace period, and so has removed its probes.
 * Only wchan shows that. Where it is unreadable, this becomes true when the threads end.
 */
static bool probes_are_removed(void)
{
	pids_t tids = {};
	bool removed = !proc_list_threads(getpid(), &tids);

	vec_for_each(tid, &tids) {
		struct buf wchan = {};

		if (removed && *tid != getpid())
			removed = !proc_read(*tid, "wchan", &wchan) &&
				  strstr(buf_str(&wchan), "synchronize_srcu");
		buf_free(&wchan);
	}
	vec_free(&tids);
	return removed || threads_have_ended();
}

/* Unlike a uprobe_multi link, a perf event's link also sleeps before it removes its probe. */
static bool is_perf_link(int link)
{
	struct bpf_link_info info = {};
	u32 size = sizeof(info);

	return bpf_obj_get_info_by_fd(link, &info, &size) || info.type == BPF_LINK_TYPE_PERF_EVENT;
}

static void wait_for_eof(int socket)
{
	char byte;

	while (read(socket, &byte, 1) < 0 && errno == EINTR)
		continue;
}

static int compare_fds(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Without this, a reader of the tool's output would wait for the child too. */
static void close_all_but_links_and(int socket)
{
	fds_t kept = {};
	int err = vec_push(&kept, socket);
	int from = 0;

	vec_for_each(link, &live)
		err = err ?: vec_push(&kept, *link);
	vec_for_each(link, &idle)
		err = err ?: vec_push(&kept, *link);
	if (err)
		_exit(1); /* the kernel then closes the links, one by one */
	vec_sort(&kept, compare_fds);
	vec_for_each(fd, &kept) {
		if (from < *fd)
			close_range(from, *fd - 1, 0);
		from = *fd + 1;
	}
	close_range(from, ~0U, 0);
	vec_free(&kept);
}

/*
 * Only the last close() of a link sleeps, so the child waits for EOF on @socket, which says that
 * the parent has closed its copies. EOF in the other direction says that the live probes are gone.
 */
static void run_child(int socket)
{
	threads = 0;
	close_all_but_links_and(socket);
	wait_for_eof(socket);
	if (live.len && is_perf_link(live.items[0]))
		close_queue_until(&live, threads_have_ended);
	else
		close_queue_until(&live, probes_are_removed);
	close(socket);
	close_queue_until(&idle, threads_have_ended);
}

static void close_copies(fds_t *queue)
{
	vec_for_each(link, queue)
		close(*link);
	vec_free(queue);
}

void closer_hand_over(void)
{
	int ends[2];
	pid_t child;

	if ((!live.len && !idle.len) || socket_to_child >= 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) {
		closer_flush();
		return;
	}
	child = fork();
	if (!child) {
		run_child(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	socket_to_child = ends[0];
	if (child < 0) {
		closer_flush();
		return;
	}
	close_copies(&live);
	close_copies(&idle);
	shutdown(socket_to_child, SHUT_WR);
}

void closer_wait(void)
{
	close_queue_until(&live, threads_have_ended);
	if (socket_to_child >= 0)
		wait_for_eof(socket_to_child);
}
