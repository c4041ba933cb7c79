/* SPDX-License-Identifier: MIT */
/*
 * Errors and messages. A function that fails records the reason with fail() and returns a negative
 * errno; the caller that finds it fatal prints it. Messages go to stderr as one line with control
 * characters escaped, so they may quote what a traced process controls.
 */
#pragma once

#include "util/base.h"

/* An error code of our own: the command line is wrong. It gives exit status 2. */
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

/* Prints one line: as it is, after the tool's name, or after the name and only under -v. */
#define log_line(...) log_print(false, __VA_ARGS__)
#define log_warn(...) log_print(true, __VA_ARGS__)
#define log_debug(...) (log_verbose ? log_warn(__VA_ARGS__) : (void)0)
void log_print(bool with_name, const char *format, ...) __printf(2, 3);

/* How many lines have been printed. */
u64 log_count(void);

#define log_warn_once(...)                     \
	do {                                   \
		static bool warned_;           \
		if (!warned_)                  \
			log_warn(__VA_ARGS__); \
		warned_ = true;                \
	} while (0)
