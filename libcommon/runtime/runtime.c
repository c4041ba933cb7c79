// SPDX-License-Identifier: MIT
/* The one place that lists the runtimes. */
#include "runtime/runtime.h"

extern const struct pause_reader go_pauses, v8_pauses, jvm_pauses, python_pauses, ruby_pauses,
	php_pauses;
extern const struct frame_reader go_frames, v8_frames, jvm_frames, python_frames, php_frames,
	ruby_frames;

const struct runtime runtimes[] = {
	{ .name = "go", .pauses = &go_pauses, .frames = &go_frames },
	{ .name = "node", .pauses = &v8_pauses, .frames = &v8_frames },
	{ .name = "jvm", .pauses = &jvm_pauses, .frames = &jvm_frames },
	{ .name = "python", .pauses = &python_pauses, .frames = &python_frames },
	{ .name = "ruby", .pauses = &ruby_pauses, .frames = &ruby_frames },
	{ .name = "php", .pauses = &php_pauses, .frames = &php_frames },
};
