/* SPDX-License-Identifier: MIT */
/* What CPython's walker and its frame reader share. */
#pragma once

#include "bpf/include/shared.h"

/*
 * Offsets in CPython's structs; scripts/python-offsets names the member behind each. One that a
 * release lacks is 0. A *cframe* is the record that 3.10 to 3.12 keep on the native stack for each
 * call of the interpreter's C function.
 */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_frame, thread_cframe;
	__u16 cframe_frame, cframe_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_owner;
	__u16 code_file, code_name, code_qualified_name, code_lines, code_first_line, code_bytecode;
	__u16 bytes_size, bytes_data;
	__u16 string_length, string_state, string_ascii_data;
};

/* The layout of a struct interpreter. */
struct python_layout {
	__u64 runtime;	  /* the address of _PyRuntime */
	__u32 minor;	  /* 11 for Python 3.11 */
	__u32 state_slot; /* from the thread pointer to the thread state's address; 0 if unknown */
	struct python_offsets at;
};

/* The words of a struct script_frame. */
enum python_word {
	PYTHON_CODE,	    /* the address of the code object */
	PYTHON_INSTRUCTION, /* from 3.11 its address; before, an index in the low half */
	PYTHON_FINGERPRINT, /* of the code object, whose address may soon be another's */

	/*
	 * One call of the interpreter's C function executes a *run* of Python frames. The outermost
	 * frame of a run has an address in that call's native frame here. Others, and all of 3.9's,
	 * have 0.
	 */
	PYTHON_ANCHOR,
};

/* A code object's pointers to its file, names and line table are adjacent, in that order. */
#define PYTHON_CODE_POINTERS 4

static inline __attribute__((always_inline)) __u64
python_code_pointers(const struct python_offsets *at, __u64 code)
{
	return code + at->code_lines - (PYTHON_CODE_POINTERS - 1) * sizeof(__u64);
}

static inline __attribute__((always_inline)) __u64
python_string_hash(const struct python_offsets *at, __u64 string)
{
	return string + at->string_length + sizeof(__u64);
}

/* The name's hash is part of it, because strings too are freed and their addresses reused. */
static inline __attribute__((always_inline)) __u64
python_fingerprint(const __u64 *pointers, __u32 first_line, __u64 name_hash)
{
	__u64 sum = name_hash + first_line;

	for (int i = 0; i < PYTHON_CODE_POINTERS; i++)
		sum = sum * 0x9e3779b97f4a7c15 + pointers[i];
	return sum;
}
