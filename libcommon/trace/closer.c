// SPDX-License-Identifier: MIT
#include "trace/closer.h"

#include <pthread.h>
#include <unistd.h>

#include "util/vec.h"

#define THREADS_MAX 16
#define STACK_SIZE (256 << 10)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_done = PTHREAD_COND_INITIALIZER;
static VEC(int) waiting;
static unsigned int threads;

static void *close_waiting(void *unused __maybe_unused)
{
	pthread_mutex_lock(&lock);
	while (waiting.len) {
		int fd = waiting.items[--waiting.len];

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

void close_later(int fd)
{
	bool queued;

	pthread_mutex_lock(&lock);
	if (threads < THREADS_MAX && start_thread())
		threads++;
	queued = threads && !vec_push(&waiting, fd);
	pthread_mutex_unlock(&lock);
	if (!queued)
		close(fd);
}

void closer_wait(void)
{
	pthread_mutex_lock(&lock);
	while (threads)
		pthread_cond_wait(&all_done, &lock);
	vec_free(&waiting);
	pthread_mutex_unlock(&lock);
}
