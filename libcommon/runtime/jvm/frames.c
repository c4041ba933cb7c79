// SPDX-License-Identifier: MIT
/* Java frames are named by a perf map, which the unwinder reads. This says how to get one. */
#include "stack/perfmap.h"
#include "stack/reader.h"

static bool is_jvm(struct binary *binary)
{
	return streq(binary_name(binary), "libjvm.so");
}

static bool advise(struct runtime_walk *walk __maybe_unused, const struct native_frame *native)
{
	if (!native->frame && !perf_map_exists(native->process))
		log_warn_once(
			"Java frames have no names; run jcmd %d Compiler.perfmap, and for their callers start Java with -XX:+PreserveFramePointer",
			native->process->pid);
	return false;
}

const struct frame_reader jvm_frames = { .is_in = is_jvm, .read = advise };
