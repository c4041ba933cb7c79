// SPDX-License-Identifier: MIT
/* Finds a build's release and offsets from exported symbols, which stripping leaves in place. */
#include "runtime/python/layout.h"

#include "probe/symbols.h"
#include "runtime/python/releases.h"
#include "util/log.h"

#define FINAL_RELEASE 0xf0 /* the low byte of a version; the structs may change until then */
#define STATES_TRIED 8
#define PTHREAD_WORDS 192 /* enough of glibc's struct pthread to cover its first 32 keys */

enum {
	RUNTIME,
	EVAL,
	VERSION,
	NEW_IN_3_10,
	NEW_IN_3_9,
	SYMBOL_COUNT
};

static int note_symbol(const struct symbol *symbol, void *data)
{
	static const char *const names[SYMBOL_COUNT] = {
		[RUNTIME] = "_PyRuntime",	[EVAL] = "PyEval_EvalCode",
		[VERSION] = "Py_Version",	[NEW_IN_3_10] = "PyIter_Send",
		[NEW_IN_3_9] = "PyCMethod_New",
	};
	u64 *addresses = data;

	for (size_t i = 0; i < SYMBOL_COUNT; i++) {
		if (streq(symbol->name, names[i]))
			addresses[i] = symbol->address;
	}
	return 0;
}

/* 0 if it is unknown. */
static u32 minor_version(const struct binary *binary, const u64 *symbols)
{
	u32 version;

	if (!symbols[VERSION])
		return symbols[NEW_IN_3_10] ? 10 : symbols[NEW_IN_3_9] ? 9 : 0;
	if (!binary_read(binary, symbols[VERSION], &version, sizeof(version)) ||
	    version >> 24 != 3 || (u8)version != FINAL_RELEASE)
		return 0;
	return (u8)(version >> 16);
}

/* Replaces each position in _Py_DebugOffsets, with which _PyRuntime begins, by the offset there. */
static bool read_debug_offsets(const struct binary *binary, struct python_build *build)
{
	u16 fields[sizeof(build->layout.at) / sizeof(u16)];
	u64 runtime = build->layout.runtime, offset;
	struct {
		char cookie[8];
		u64 version, is_free_threaded;
	} header;

	if (!binary_read(binary, runtime, &header, sizeof(header)) ||
	    memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) != 0)
		return false;
	build->is_free_threaded = header.is_free_threaded;
	memcpy(fields, &build->layout.at, sizeof(fields));
	array_for_each(field, fields) {
		if (!*field)
			continue;
		if (!binary_read(binary, runtime + *field, &offset, sizeof(offset)) ||
		    offset > UINT16_MAX)
			return false;
		*field = offset;
	}
	memcpy(&build->layout.at, fields, sizeof(fields));
	return true;
}

static void read_build(void *data, void *owner)
{
	struct python_build *build = data;
	struct binary *binary = owner;
	u64 symbols[SYMBOL_COUNT] = {};
	u32 minor;

	symbols_mentioning(binary, "PyEval_EvalCode", note_symbol, symbols);
	if (!symbols[EVAL])
		return;
	minor = minor_version(binary, symbols);
	if (symbols[RUNTIME] && binary_is_native(binary) && minor < ARRAY_SIZE(python_releases) &&
	    python_releases[minor].thread_id) {
		build->layout = (struct python_layout){ .runtime = symbols[RUNTIME],
							.minor = minor,
							.at = python_releases[minor] };
		if (minor < 13 || read_debug_offsets(binary, build))
			return;
	}
	build->layout.minor = 0;
	log_warn_once(
		"%s is an unknown release of Python, so its stacks have only native frames; use CPython 3.9 to 3.%zu",
		binary->path, ARRAY_SIZE(python_releases) - 1);
}

const struct python_build *python_build_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct python_build), read_build };
	const struct python_build *build = attachment_get(&binary->attachments, &type, binary);

	return build && build->layout.minor ? build : NULL;
}

/*
 * CPython stores each thread's state with pthread_setspecific(). glibc keeps the first values in
 * the thread's struct pthread, each after an odd sequence number. Only on x86-64 does that struct
 * begin at the thread pointer.
 */
static u32 slot_of(const struct memory *memory, const struct python_offsets *at, u64 state)
{
	u64 words[PTHREAD_WORDS], pthread = memory_word(memory, state + at->thread_id);

	/* There its first word is its own address. */
	if (!memory_read(memory, pthread, words, sizeof(words)) || words[0] != pthread)
		return 0;
	for (size_t i = 1; i < PTHREAD_WORDS; i++) {
		if (words[i] == state && words[i - 1] % 2 && words[i - 1] <= UINT16_MAX)
			return i * sizeof(*words);
	}
	return 0;
}

bool python_find_slot(const struct memory *memory, struct python_layout *layout)
{
	const struct python_offsets *at = &layout->at;
	u64 interpreter = memory_word(memory, layout->runtime + at->runtime_interpreters);
	u64 first = interpreter ? memory_word(memory, interpreter + at->interpreter_threads) : 0;
	u64 state = first;

	for (int i = 0; i < STATES_TRIED && state && !layout->state_slot; i++) {
		layout->state_slot = slot_of(memory, at, state);
		state = memory_word(memory, state + at->thread_next);
	}
	return first;
}
