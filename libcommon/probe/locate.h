/* SPDX-License-Identifier: MIT */
/* Finding files as the shell, the kernel and the dynamic loader would, without running any. */
#pragma once

#include "probe/binary.h"

typedef VEC(struct binary *) binaries_t;

/* Where a shell would find the command @name, or NULL. The caller frees it. */
char *locate_command(const char *name);

/* Opens a path, a command on the PATH, or a library by the start of its name (libruby). */
int locate_binary(const char *name, struct binary **result);

/* Opens what runs when the file at @path is started: itself, or the interpreter of a script. */
int locate_program(const char *path, struct binary **result);

/*
 * Appends the programs that a command is likely to run, and their libraries: those named by a word
 * of its arguments, or of a script that is the command or one of them.
 */
int locate_mentioned(char *const *argv, binaries_t *binaries);

/* Appends the libraries that those in @binaries link, directly or not, each file once. */
int locate_libraries(binaries_t *binaries);

/* Appends @binary, or frees it if its file is there already or memory runs out. */
int binaries_add(binaries_t *binaries, struct binary *binary);
void binaries_free(binaries_t *binaries);
