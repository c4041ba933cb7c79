// SPDX-License-Identifier: MIT
#include "trace/closer.h"

#include <pthread.h>
#include <unistd.h>

#include "util/vec.h"

#define THREADS_MAX 256 /* each closes ten links a second, and a fork storm leaves thousands */
#define STACK_SIZE (256 << 10)

typedef VEC(int) fds_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_done = PTHREAD_COND_INITIALIZER;
static fds_t felt, unfelt; /* for the threads, in that order */
static fds_t idle;
static unsigned int threads;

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
	enqueue(&felt, fd);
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
static void close_all_but_idle(void)
{
	unsigned int from = 0;

	vec_sort(&idle, compare_fds);
	vec_for_each(fd, &idle) {
		if (from < (unsigned int)*fd)
			close_range(from, *fd - 1, 0);
		from = *fd + 1;
	}
	close_range(from, ~0U, 0);
}

static __attribute__((noreturn)) void close_in_child(const int gate[2])
{
	/* Only the last close of a link waits, so let the parent's come first. */
	close(gate[1]);
	while (read(gate[0], &(char){ 0 }, 1) > 0)
		;
	close_all_but_idle();
	vec_for_each(fd, &idle)
		close_soon(*fd);
	closer_wait();
	_exit(0);
}

void closer_finish(void)
{
	int gate[2];

	closer_wait();
	if (!idle.len || pipe(gate))
		return;
	if (!fork())
		close_in_child(gate);
	vec_for_each(fd, &idle)
		close(*fd);
	vec_free(&idle);
	close(gate[0]);
	close(gate[1]);
}
