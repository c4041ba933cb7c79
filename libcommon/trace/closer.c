// SPDX-License-Identifier: MIT
/* Closes BPF links in the background; closer.h says why. */
#include "trace/closer.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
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
	/* Threads do not inherit the real-time priority that marks urgent work. */
	if (queue == &live && queue->len &&
	    sched_getscheduler(0) == (SCHED_FIFO | SCHED_RESET_ON_FORK)) {
		pthread_attr_setinheritsched(&attr, PTHREAD_EXPLICIT_SCHED);
		pthread_attr_setschedpolicy(&attr, SCHED_FIFO);
		pthread_attr_setschedparam(&attr, &(struct sched_param){ .sched_priority = 1 });
	}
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

/* Returns when the other end has sent a byte, or will send no more. */
static void wait_for_peer(int socket)
{
	char byte;

	while (read(socket, &byte, 1) < 0 && errno == EINTR)
		continue;
}

static bool is_live_link(int fd)
{
	vec_for_each(link, &live) {
		if (*link == fd)
			return true;
	}
	return false;
}

/* The last close() of an inotify descriptor sleeps as that of a link does. */
static bool is_slow_to_close(const char *target)
{
	return streq(target, "anon_inode:bpf_link") || streq(target, "anon_inode:inotify");
}

/* Sorts the open descriptors, apart from the live links, into the slow ones and all others. */
static int list_descriptors(fds_t *links, fds_t *others)
{
	DIR *directory = opendir("/proc/self/fd");
	struct dirent *entry;
	int err = 0;

	if (!directory)
		return -errno;
	while (!err && (entry = readdir(directory))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);
		char target[32] = "";

		if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    !is_live_link(fd))
			err = vec_push(is_slow_to_close(target) ? links : others, fd);
	}
	closedir(directory);
	return err;
}

/*
 * Only the last close() of a link sleeps, so the child closes each after the parent has. It drops
 * the @others at once, or a reader of the tool's output would wait for the child too.
 */
static void run_child(int socket, fds_t *links, const fds_t *others)
{
	bool has_perf_links = live.len && is_perf_link(live.items[0]);

	threads = 0;
	vec_for_each(fd, others) {
		if (*fd != socket)
			close(*fd);
	}
	wait_for_peer(socket); /* the parent has closed its live links */
	close_queue_until(&live, has_perf_links ? threads_have_ended : probes_are_removed);
	shutdown(socket, SHUT_WR);
	wait_for_peer(socket); /* the parent has exited */
	close_queue_until(links, threads_have_ended);
}

static void close_copies(fds_t *queue)
{
	vec_for_each(link, queue)
		close(*link);
	vec_free(queue);
}

static bool start_child(int socket)
{
	fds_t links = {}, others = {};
	pid_t child = -1;

	if (!list_descriptors(&links, &others) && (links.len || live.len))
		child = fork();
	if (!child) {
		run_child(socket, &links, &others);
		_exit(0);
	}
	vec_free(&links);
	vec_free(&others);
	return child > 0;
}

void closer_hand_over(void)
{
	int ends[2];

	/* An earlier child does not hold links that were made since. Its socket stays open. */
	if (socket_to_child >= 0 && (live.len || idle.len)) {
		wait_for_peer(socket_to_child);
		socket_to_child = -1;
	}
	if (socket_to_child < 0 && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) {
		socket_to_child = ends[0];
		if (start_child(ends[1])) {
			close_copies(&live);
			close_copies(&idle);
			send(socket_to_child, "", 1, MSG_NOSIGNAL);
		}
		close(ends[1]);
	}
	closer_flush();
}

void closer_wait(void)
{
	close_queue_until(&live, threads_have_ended);
	if (socket_to_child >= 0)
		wait_for_peer(socket_to_child);
}
