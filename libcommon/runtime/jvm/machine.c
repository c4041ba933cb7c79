// SPDX-License-Identifier: MIT
/* Recognises HotSpot's prologues, epilogues and calls. Generated code has no unwinding tables. */
#include "runtime/jvm/machine.h"

#define PROLOGUE_SEARCHED 128
#define ARM64_EPILOGUE_LENGTH 4 /* instructions: a safepoint check, and the return */

/* Compares the code at @address with up to eight bytes, none of them zero. */
static bool code_is(struct jvm *jvm, u64 address, const char *bytes)
{
	char code[sizeof(u64)];

	return jvm_read(jvm, address, code, strlen(bytes)) && !memcmp(code, bytes, strlen(bytes));
}

static enum jvm_frame_state x86_prologue(struct jvm *jvm, u64 address, u64 end)
{
	for (u64 at = address; at < end; at++) {
		/* sub rsp, N */
		if (code_is(jvm, at, "\x48\x83\xec") || code_is(jvm, at, "\x48\x81\xec"))
			return JVM_FRAME_ABSENT;
	}
	/* mov [rsp + N], rbp */
	return code_is(jvm, address, "\x48\x89\x6c\x24") ||
			       code_is(jvm, address, "\x48\x89\xac\x24") ?
		       JVM_FRAME_UNSAVED :
		       JVM_FRAME_WHOLE;
}

/* After the frame is popped, a method checks for a safepoint and returns, or rethrows. */
static bool x86_is_in_epilogue(struct jvm *jvm, u64 address)
{
	static const struct {
		int offset;
		const char *bytes;
	} patterns[] = {
		{ 0, "\x5d" },		    /* pop rbp */
		{ 0, "\xc3" },		    /* ret */
		{ 0, "\x49\x3b\xa7" },	    /* cmp rsp, [r15 + N] */
		{ 0, "\x49\x3b\x67" },	    /* the same, with a small N */
		{ 0, "\x41\x85\x02\xc3" },  /* test [r10], eax; ret */
		{ 0, "\x85\x01\xc3" },	    /* test [rcx], eax; ret */
		{ -1, "\x5d\x4d\x8b" },	    /* pop rbp; mov r10, [r15 + N] */
		{ -1, "\x5d\x49\x8b\x8f" }, /* pop rbp; mov rcx, [r15 + N] */
		{ -1, "\x5d\xe9" },	    /* pop rbp; jmp */
	};

	array_for_each(pattern, patterns) {
		if (code_is(jvm, address + pattern->offset, pattern->bytes))
			return true;
	}
	/* ja; ret */
	return code_is(jvm, address, "\x0f\x87") && code_is(jvm, address + 6, "\xc3");
}

/* Matches add or sub with sp as its result, and a push or pop of a pair of registers. */
static bool arm64_moves_sp(u32 instruction)
{
	return (instruction & 0xbf8003ff) == 0x910003ff ||
	       (instruction & 0xbfe003ff) == 0x8b2003ff || (instruction & 0xfe8003e0) == 0xa88003e0;
}

static enum jvm_frame_state arm64_prologue(struct jvm *jvm, u64 address, u64 end)
{
	for (u64 at = address; at < end; at += sizeof(u32)) {
		u32 instruction = jvm_number(jvm, at, sizeof(u32));

		if (arm64_moves_sp(instruction))
			return JVM_FRAME_ABSENT;
		if ((instruction & 0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, N] */
			return JVM_FRAME_UNSAVED;
	}
	return JVM_FRAME_WHOLE;
}

static bool arm64_is_in_epilogue(struct jvm *jvm, u64 address)
{
	for (u64 i = 0; i < ARM64_EPILOGUE_LENGTH; i++) {
		u32 instruction = jvm_number(jvm, address + i * sizeof(u32), sizeof(u32));

		if (arm64_moves_sp(instruction))
			break;
		if (instruction == 0xd65f03c0) /* ret */
			return true;
	}
	return false;
}

enum jvm_frame_state jvm_frame_state(struct jvm *jvm, const struct jvm_site *site, u64 address)
{
	u64 end = min(site->frame_complete, address + PROLOGUE_SEARCHED);

	if (address < site->frame_complete)
		return HAS_LINK_REGISTER ? arm64_prologue(jvm, address, end) :
					   x86_prologue(jvm, address, end);
	return (HAS_LINK_REGISTER ? arm64_is_in_epilogue : x86_is_in_epilogue)(jvm, address) ?
		       JVM_FRAME_ABSENT :
		       JVM_FRAME_WHOLE;
}

bool jvm_follows_call(struct jvm *jvm, u64 address, u64 *target)
{
	u32 last = jvm_number(jvm, address - sizeof(u32), sizeof(u32));

	*target = 0;
	if (HAS_LINK_REGISTER) {
		if (last >> 26 == 0x25) /* bl */
			*target = address - sizeof(u32) + (s32)(last << 6) / 16;
		return *target || (last & 0xfffffc1f) == 0xd63f0000; /* blr */
	}
	if (code_is(jvm, address - 5, "\xe8"))
		*target = address + (s32)last;
	/* A call may also go through a register, or through a pointer at [rip + N]. */
	return *target || (last >> 16 & 0xf8ff) == 0xd0ff || code_is(jvm, address - 6, "\xff\x15");
}

bool jvm_is_popping_return(struct jvm *jvm, u64 address)
{
	return code_is(jvm, address - 1, "\xc9\x41\x5d"); /* leave; pop r13 */
}
