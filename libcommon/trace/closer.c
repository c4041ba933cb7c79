// SPDX-License-Identifier: MIT
#include "trace/closer.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"

#define THREADS_MAX 256 /* each closes ten links a second, and a fork storm leaves thousands */
#define POLL_MICROSECONDS 500
#define STACK_SIZE (256 << 10)

typedef VEC(int) fds_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_done = PTHREAD_COND_INITIALIZER;
static fds_t felt, unfelt; /* for the threads, in that order */
static fds_t idle;
static unsigned int threads;
static fds_t last; /* see closer_close_last() */
static bool is_gathering;
static pid_t last_closer;

static void *close_waiting(void *unused __maybe_unused)
{
	pthread_mutex_lock(&lock);
	while (felt.len || unfelt.len) {
		int fd = felt.len ? felt.items[--felt.len] : unfelt.items[--unfelt.len];

		pthread_mutex_unlock(&lock);
		close(fd);
		pthread_mutex_lock(&lock);
	}
	if (!--threads)
		pthread_cond_signal(&all_done);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static bool start_thread(void)
{
	pthread_attr_t attr;
	pthread_t thread;
	int err;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	err = pthread_create(&thread, &attr, close_waiting, NULL);
	pthread_attr_destroy(&attr);
	return !err;
}

static void enqueue(fds_t *queue, int fd)
{
	bool queued;

	pthread_mutex_lock(&lock);
	if (threads < THREADS_MAX && start_thread())
		threads++;
	queued = threads && !vec_push(queue, fd);
	pthread_mutex_unlock(&lock);
	if (!queued)
		close(fd);
}

void close_soon(int fd)
{
	if (!is_gathering)
		enqueue(&felt, fd);
	else if (vec_push(&last, fd))
		close(fd);
}

void close_whenever(int fd)
{
	if (vec_push(&idle, fd))
		close_soon(fd);
}

void closer_flush(void)
{
	vec_for_each(fd, &idle)
		enqueue(&unfelt, *fd);
	vec_free(&idle);
}

void closer_wait(void)
{
	pthread_mutex_lock(&lock);
	while (unfelt.len && !vec_push(&idle, unfelt.items[unfelt.len - 1]))
		unfelt.len--;
	while (threads)
		pthread_cond_wait(&all_done, &lock);
	vec_free(&felt);
	vec_free(&unfelt);
	pthread_mutex_unlock(&lock);
}

static int compare_fds(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* The child holds nothing else, so nobody who waits for our output waits for it. */
static void close_all_but(fds_t *kept)
{
	unsigned int from = 0;

	vec_sort(kept, compare_fds);
	vec_for_each(fd, kept) {
		if (from < (unsigned int)*fd)
			close_range(from, *fd - 1, 0);
		from = *fd + 1;
	}
	close_range(from, ~0U, 0);
}

static __attribute__((noreturn)) void close_in_child(fds_t *links, const int gate[2])
{
	/* Only the last close of a link waits, so let the parent's come first. */
	close(gate[1]);
	while (read(gate[0], &(char){ 0 }, 1) > 0)
		;
	close_all_but(links);
	vec_for_each(fd, links)
		close_soon(*fd);
	closer_wait();
	_exit(0);
}

/* No thread may be running. Returns the child, or -1 if we had to close them ourselves. */
static pid_t leave_to_child(fds_t *links)
{
	int gate[2] = { -1, -1 };
	pid_t child = !links->len || pipe(gate) ? -1 : fork();

	if (!child)
		close_in_child(links, gate);
	vec_for_each(fd, links) {
		if (child > 0)
			close(*fd);
		else
			close_soon(*fd);
	}
	array_for_each(end, gate) {
		if (*end >= 0)
			close(*end);
	}
	return child;
}

void closer_close_last(void (*close_links)(void))
{
	pthread_mutex_lock(&lock);
	is_gathering = !threads;
	pthread_mutex_unlock(&lock);
	close_links();
	is_gathering = false;
	last_closer = leave_to_child(&last);
}

static bool sleeps_in(pid_t tid, const char *function)
{
	struct buf text = {};
	bool is_there = !proc_read(tid, "wchan", &text) && strstr(buf_str(&text), function);

	buf_free(&text);
	return is_there;
}

/* Whether all that is left to it is to wait. If the kernel does not show that, we wait too. */
static bool has_removed_probes(pid_t child)
{
	pids_t tids = {};
	char path[48];
	bool is_done;

	vec_for_each(fd, &last) {
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", child, *fd);
		if (!faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) || errno != ENOENT)
			return false;
	}
	is_done = !proc_list_threads(child, &tids);
	vec_for_each(tid, &tids)
		is_done = is_done && sleeps_in(*tid, *tid == child ? "futex" : "synchronize_srcu");
	vec_free(&tids);
	return is_done;
}

void closer_finish(void)
{
	while (last_closer > 0 && !waitpid(last_closer, NULL, WNOHANG) &&
	       !has_removed_probes(last_closer))
		usleep(POLL_MICROSECONDS);
	vec_free(&last);
	closer_wait();
	leave_to_child(&idle);
	vec_free(&idle);
	closer_wait();
}
