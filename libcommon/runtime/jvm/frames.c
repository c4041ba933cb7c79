// SPDX-License-Identifier: MIT
/* The frame reader for HotSpot. Java frames are on the native stack, so it needs no BPF walker. */
#include "probe/symbols.h"
#include "runtime/jvm/step.h"
#include "stack/reader.h"

#define TABLE_PREFIX "gHotSpotVM"

struct jvm_process {
	struct jvm jvm;
	u64 bias;   /* of the libjvm that this describes; an exec changes it */
	int status; /* that of jvm_layout_read() */

	/* read_frame() finds the caller, and step_out() reports it. */
	bool is_java_frame, has_caller;
	struct cursor caller;
};

static bool is_jvm(struct binary *binary)
{
	return streq(binary_name(binary), "libjvm.so");
}

static int take_table(const struct symbol *symbol, void *data)
{
	struct jvm_tables *tables = data;

	if (streq(symbol->name, TABLE_PREFIX "Structs"))
		tables->fields = symbol->address;
	else if (streq(symbol->name, TABLE_PREFIX "Types"))
		tables->types = symbol->address;
	return tables->fields && tables->types;
}

static void find_tables(void *tables, void *binary)
{
	symbols_mentioning(binary, TABLE_PREFIX, take_table, tables);
	binary_forget(binary);
}

static int read_layout(struct jvm *jvm, const struct runtime_walk *walk)
{
	static const struct attachment_type type = { sizeof(struct jvm_tables), find_tables };
	const struct jvm_tables *at =
		attachment_get(&walk->binary->attachments, &type, walk->binary);
	int err = -ENOTSUP;

	if (at && at->fields && at->types)
		err = jvm_layout_read(
			&jvm->layout, &jvm->memory,
			&(struct jvm_tables){ at->fields + walk->bias, at->types + walk->bias });
	if (err == -ENOTSUP)
		log_warn_once(
			"%s is not HotSpot %d to %d, so Java frames get no names; a perf map can name them, see cpuflame(8)",
			walk->binary->path, JVM_RELEASE_OLDEST, JVM_RELEASE_NEWEST);
	return err;
}

static const struct attachment_type process_type = { sizeof(struct jvm_process), .free = jvm_free };

/* NULL if the JVM cannot be read. The walk's position records that this stack has been begun. */
static struct jvm_process *prepare(struct runtime_walk *walk, const struct native_frame *native)
{
	struct jvm_process *state =
		attachment_get(&native->process->attachments, &process_type, native->process);

	if (state && !walk->position++) {
		if (state->bias != walk->bias || state->status == -EAGAIN) {
			jvm_free(&state->jvm);
			memset(state, 0, sizeof(*state));
			state->jvm.memory.pid = native->process->pid;
			state->bias = walk->bias;
			state->status = read_layout(&state->jvm, walk);
		}
		if (!state->status)
			jvm_begin_stack(&state->jvm, walk->frames,
					native->cursor->sample->record.origin.time);
	}
	return state && !state->status ? state : NULL;
}

static bool read_frame(struct runtime_walk *walk, const struct native_frame *native)
{
	struct jvm_process *state = native->region ? NULL : prepare(walk, native);
	u64 time = native->cursor->sample->record.origin.time;

	if (!state)
		return false;
	state->is_java_frame = jvm_heap_of(&state->jvm, native->cursor->ip);
	if (!state->is_java_frame)
		return false;
	state->caller = *native->cursor;
	state->has_caller = jvm_step(&state->jvm, &state->caller, walk->stack) &&
			    (jvm_heap_of(&state->jvm, state->caller.ip) ||
			     process_region(native->process, state->caller.ip, time));
	return true;
}

static bool step_out(struct runtime_walk *walk, const struct native_frame *native,
		     struct cursor *cursor, enum step *result)
{
	const struct jvm_process *state = native->region ? NULL : prepare(walk, native);

	if (!state || !state->is_java_frame)
		return false;
	*cursor = state->caller;
	*result = state->has_caller ? STEP_DONE : STEP_FAILED;
	return true;
}

const struct frame_reader jvm_frames = { .is_in = is_jvm, .read = read_frame, .step = step_out };
