/* SPDX-License-Identifier: MIT */
/* Runs the walker of a process's interpreter. The file that includes this provides bpf_loop(). */
#pragma once

#include "bpf/runtime/go.h"
#include "bpf/runtime/kinds.h"
#include "bpf/runtime/python.h"
#include "bpf/runtime/php.h"
#include "bpf/runtime/ruby.h"
#include "bpf/runtime/walk.h"

/* Steps that push no frame count too. */
#define WALK_STEPS_MAX (2 * SAMPLE_SCRIPT_FRAMES_MAX)

/* NAME_begin() returns false for a thread that is not running the interpreter. */
#define WALK_WITH(name, walk)                                           \
	do {                                                            \
		if (name##_begin(walk)) {                               \
			(walk)->sample->script_is_cut = true;           \
			bpf_loop(WALK_STEPS_MAX, name##_step, walk, 0); \
		}                                                       \
	} while (0)

static inline __attribute__((always_inline)) void
walk_interpreter(struct sample *sample, const struct interpreter *interpreter, void *task)
{
	struct walk walk = { sample, interpreter->layout, task };

	switch (interpreter->kind) {
	case INTERPRETER_PYTHON:
		WALK_WITH(python, &walk);
		break;
	case INTERPRETER_PHP:
		WALK_WITH(php, &walk);
		break;
	case INTERPRETER_RUBY:
		WALK_WITH(ruby, &walk);
		break;
	case INTERPRETER_GO:
		WALK_WITH(go, &walk);
		break;
	default:
		(void)walk;
	}
}
