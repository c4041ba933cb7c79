// SPDX-License-Identifier: MIT
/* The output options, and non-blocking writes of the output buffer. */
#include "report/output.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/values.h"
#include "util/caller.h"

#define FILE_BATCH (64 << 10)

struct output_settings output = { .slower = SLOWER_UNSET };

static struct buf pending;
static struct claim claim;
static bool has_begun;
static int fd = STDOUT_FILENO;
static bool is_file;
static int write_error;

static int opt_slower(const struct opt *opt, const char *text)
{
	return parse_time(text, true, opt->value);
}

const struct opt output_options[] = {
	{ 0, "slower", "TIME", "Print each event at least this long (0: all)",
	  OPT_AS(opt_slower, u64, &output.slower), .needs = CAN_TIME_EVENTS },
	{ 0, "max-events", "N", "Stop after printing N events",
	  OPT_UINT(&output.max_events, 1, LLONG_MAX), .needs = CAN_PRINT_EVENTS },
	{ 'T', "timestamp", NULL, "Put the time of day on reports", OPT_FLAG(&output.timestamp),
	  .needs = CAN_REPORT_INTERVALS },
	{ 'm', "milliseconds", NULL, "Show milliseconds instead of microseconds",
	  OPT_FLAG(&output.milliseconds), .needs = CAN_TIME_EVENTS },
	{ 0, "json", NULL, "Write JSON Lines instead of text", OPT_FLAG(&output.json),
	  .needs = CAN_WRITE_ROWS },
	{ 'o', "output", "FILE", "Write to FILE instead of stdout", OPT_STRING(&output.path) },
	{ 0, "metrics", "FILE", "Keep FILE current in Prometheus's text format",
	  OPT_STRING(&output.metrics), .needs = CAN_TIME_EVENTS },
	{ 0, "timeline", "FILE", "Write each event to FILE, for Perfetto",
	  OPT_STRING(&output.timeline), .needs = CAN_TIME_EVENTS },
	{},
};

int output_register(const char *option, int file)
{
	static struct {
		const char *option;
		struct stat status;
	} outputs[3];
	struct stat status;

	if (fstat(file, &status) || !S_ISREG(status.st_mode))
		return 0;
	array_for_each(other, outputs) {
		if (!other->option) {
			other->option = option;
			other->status = status;
			break;
		}
		if (other->status.st_dev == status.st_dev && other->status.st_ino == status.st_ino)
			return fail_usage("%s and %s are the same file; give each its own",
					  other->option, option);
	}
	return 0;
}

int output_open(void)
{
	struct stat status;

	if (output.path && streq(output.path, "-"))
		output.path = NULL;
	if (output.path) {
		int err = claim_open(&claim, output.path, 0600);

		if (err)
			return err;
		fd = claim.fd;
	}
	is_file = !fstat(fd, &status) && S_ISREG(status.st_mode);
	return output_register(output.path ? "-o" : "stdout", fd);
}

int output_begin(void)
{
	int err = claim.is_open && !has_begun ? claim_reset(&claim) : 0;

	has_begun = !err;
	return err;
}

int output_fd(void)
{
	return fd;
}

struct buf *output_buf(void)
{
	return &pending;
}

static bool is_writable(int timeout)
{
	struct pollfd wait = { .fd = fd, .events = POLLOUT };

	return is_file || poll(&wait, 1, timeout) > 0;
}

/* O_NONBLOCK would also change the shell's descriptor, so poll(), and write PIPE_BUF at most. */
static void write_pending(int timeout)
{
	size_t done = 0;

	/* A tool that does not trace has no start but its first write. */
	if (pending.len && !write_error)
		write_error = -output_begin();
	if (pending.failed)
		write_error = ENOMEM;
	while (done < pending.len && !write_error && is_writable(timeout)) {
		size_t left = pending.len - done;
		ssize_t len = write(fd, pending.data + done, is_file ? left : min(left, PIPE_BUF));

		if (len >= 0)
			done += len;
		else if (errno != EINTR && errno != EAGAIN)
			write_error = errno;
	}
	buf_drop(&pending, write_error ? pending.len : done);
}

bool output_flush(void)
{
	write_pending(0);
	return !pending.len;
}

bool output_has_room(void)
{
	return pending.len < (is_file ? FILE_BATCH : 4 * PIPE_BUF) || output_flush();
}

void output_wait_for_room(void)
{
	if (!output_has_room())
		write_pending(-1);
}

bool output_is_broken(void)
{
	struct pollfd state = { .fd = fd };

	if (!write_error && !is_file && poll(&state, 1, 0) > 0)
		write_error = state.revents & POLLNVAL ? EBADF : EPIPE;
	return write_error;
}

/* Grows the pipe to fit the last report, so that a slow reader does not delay the exit. */
static void widen_pipe(void)
{
	int size = fcntl(fd, F_GETPIPE_SZ);

	if (size > 0 && pending.len < INT_MAX / 4)
		fcntl(fd, F_SETPIPE_SZ, size + 2 * (int)pending.len + PIPE_BUF);
}

int output_close(void)
{
	int err;

	if (!output_flush())
		widen_pipe();
	while (pending.len)
		write_pending(-1);
	buf_free(&pending);
	err = claim_close(&claim);
	write_error = write_error ?: err;
	if (!write_error || write_error == EPIPE)
		return 0;
	return fail(write_error, "cannot write %s: %s; make room or write elsewhere",
		    output.path ?: "to stdout", strerror(write_error));
}
