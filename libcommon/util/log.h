/* SPDX-License-Identifier: MIT */
/*
 * Errors and remarks. A function that fails words the reason with fail() and returns a negative
 * errno; whoever decides that it is fatal prints it. Messages go to stderr as one line with
 * control characters escaped, so they may quote what a traced process controls.
 */
#pragma once

#include "util/base.h"

/* Beside the errno values: the command line is wrong, which is exit status 2. */
#define EUSAGE 4096

extern bool log_verbose;

/* Keeps "cause; remedy" for log_reason() and returns -@err. */
#define fail(err, ...)                               \
	({                                           \
		int fail_code_ = (err);              \
		log_keep_reason(__VA_ARGS__);        \
		fail_code_ > 0 ? -fail_code_ : -EIO; \
	})
#define fail_usage(...) fail(EUSAGE, __VA_ARGS__)
#define fail_memory() fail(ENOMEM, "out of memory; trace less at once")

void log_keep_reason(const char *format, ...) __printf(1, 2);
const char *log_reason(void);

/* Prints the kept reason and returns the exit status that goes with @err. */
int log_failure(int err);

/* A line as it is, a line after the tool's name, and the latter only under -v. */
void log_line(const char *format, ...) __printf(1, 2);
void log_warn(const char *format, ...) __printf(1, 2);
void log_debug(const char *format, ...) __printf(1, 2);

/* How many lines those have printed. */
u64 log_count(void);

#define log_warn_once(...)                     \
	do {                                   \
		static bool warned_;           \
		if (!warned_)                  \
			log_warn(__VA_ARGS__); \
		warned_ = true;                \
	} while (0)
