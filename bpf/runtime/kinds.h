/* SPDX-License-Identifier: MIT */
/* The interpreters that have a walker; see walk.h. */
#pragma once

enum interpreter_kind {
	INTERPRETER_PYTHON = 1,
	INTERPRETER_RUBY,
	INTERPRETER_PHP,
	INTERPRETER_GO,
};
