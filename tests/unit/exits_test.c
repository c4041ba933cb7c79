// SPDX-License-Identifier: MIT
/* The search for cheap exits, on x86-64 machine code. Comments give offsets from the entry. */
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "bpf/include/branch.h"
#include "probe/exits.h"

#define ENTRY 0x1000
#define ZERO_FLAG 0x40
#define ROUNDS 2003

static struct binary binary = { .path = "code", .fd = -1, .header.e_machine = EM_X86_64 };
static struct flow *flow;
static struct cheap_exits exits;

/* Sets @flow. */
static bool read_code(const void *code, size_t len)
{
	static GElf_Phdr segment;

	segment = (GElf_Phdr){ PT_LOAD, PF_X, .p_vaddr = ENTRY, .p_filesz = len, .p_memsz = len };
	binary.segments.items = &segment;
	binary.segments.len = 1;
	binary.size = len;
	if (binary.fd < 0)
		binary.fd = memfd_create("code", MFD_CLOEXEC);
	assert_int_equal(ftruncate(binary.fd, 0), 0);
	assert_int_equal(pwrite(binary.fd, code, len, 0), len);
	free(flow);
	flow = flow_read(&binary, ENTRY, len);
	return flow;
}

#define READ(code) read_code(code, sizeof(code) - 1)

static bool find(u64 ret, u64 unwanted)
{
	return exits_find_branches(flow, ENTRY + ret, unwanted, &exits);
}

TEST(the_stack_protectors_branch_stands_for_the_return)
{
	assert_true(READ("\x53"				/* 0: push rbx */
			 "\x48\x83\xec\x10"		/* 1: sub rsp, 16 */
			 "\xff\xd6"			/* 5: call rsi */
			 "\x48\x3b\x1c\x24"		/* 7: cmp rbx, [rsp] */
			 "\x75\x08"			/* 11: jne 21 */
			 "\x48\x83\xc4\x10\x5b\x31\xd2" /* 13: add rsp, 16; pop rbx; xor edx, edx */
			 "\xc3"				/* 20: ret */
			 "\xff\xd7"));			/* 21: call rdi, which never returns */
	assert_true(find(20, 0));
	assert_int_equal(exits.len, 1);
	assert_int_equal(exits.items[0].address, ENTRY + 11);
	assert_int_equal(exits.items[0].frame, 24);
	assert_true(condition_holds(exits.items[0].goes_on, 0));
	assert_false(condition_holds(exits.items[0].goes_on, ZERO_FLAG));
}

/* 0: je 4; ud2; 4: the tail; ret */
#define READ_TAIL(tail) READ("\x74\x02\x0f\x0b" tail "\xc3")

static bool finds_for_last(void)
{
	return find(flow->steps[flow->count - 1].address - ENTRY, 0);
}

TEST(a_tail_that_changes_the_result_or_hides_the_frame_keeps_its_return)
{
	assert_true(READ_TAIL("\x31\xd2") && finds_for_last());		 /* xor edx, edx */
	assert_true(READ_TAIL("\xb4\x01") && !finds_for_last());	 /* mov ah, 1 */
	assert_true(READ_TAIL("\x0f\x48\xc2") && !finds_for_last());	 /* cmovs eax, edx */
	assert_true(READ_TAIL("\x48\x98") && !finds_for_last());	 /* cdqe */
	assert_true(READ_TAIL("\x87\xd0") && !finds_for_last());	 /* xchg eax, edx */
	assert_true(READ_TAIL("\xff\xd6") && !finds_for_last());	 /* call rsi */
	assert_true(READ_TAIL("\x48\x89\x11") && !finds_for_last());	 /* mov [rcx], rdx */
	assert_true(READ_TAIL("\xc9") && !finds_for_last());		 /* leave */
	assert_true(READ_TAIL("\x48\x01\xd4") && !finds_for_last());	 /* add rsp, rdx */
	assert_true(READ_TAIL("\x48\x83\xec\x08") && !finds_for_last()); /* sub rsp, 8 */
}

TEST(a_branch_in_a_loop_or_none_at_all_keeps_the_return)
{
	assert_true(READ("\x90\xff\xc9\x75\xfc\xc3")); /* nop; 1: dec ecx; jne 1; ret */
	assert_false(find(5, 0));
	assert_true(READ("\x90\xc3"));
	assert_false(find(1, 0));
}

TEST(only_paths_with_a_wanted_result_get_a_site)
{
	assert_true(READ("\x53\x48\x89\xfb"	/* 0: push rbx; mov rbx, rdi */
			 "\xff\xd6"		/* 4: call rsi */
			 "\xb8\x02\x00\x00\x00" /* 6: mov eax, 2 */
			 "\x74\x07"		/* 11: je 20 */
			 "\xb8\x03\x00\x00\x00" /* 13: mov eax, 3 */
			 "\xeb\x01"		/* 18: jmp 21 */
			 "\x90\x5b\xc3"));	/* 20: nop; pop rbx; ret */
	assert_true(find(22, 0));
	assert_int_equal(exits.len, 2);
	assert_true(find(22, 1 << 2));
	assert_int_equal(exits.len, 1);
	assert_int_equal(exits.items[0].address, ENTRY + 18);
	assert_int_equal(exits.items[0].goes_on, 0);
	assert_int_equal(exits_find_first_argument(flow, ENTRY + 18), X86_BX);
	assert_int_equal(exits_find_first_argument(flow, ENTRY + 22), NO_REGISTER);

	assert_true(READ("\xff\xd6\x48\x89\xfb\xc3")); /* call rsi; mov rbx, rdi; ret */
	assert_int_equal(exits_find_first_argument(flow, ENTRY + 5), NO_REGISTER);
}

TEST(each_condition_agrees_with_the_comparison_that_it_names)
{
	for (int a = -128; a < 128; a += 17) {
		for (int b = -128; b < 128; b += 17) {
			int8_t difference = (int8_t)(a - b);
			u64 flags = ((u8)a < (u8)b) | !difference << 6 | (difference < 0) << 7 |
				    (difference != a - b) << 11;

#define TAKEN(mnemonic) condition_holds(branch_taken_with(mnemonic), flags | 0x216)
			assert_int_equal(TAKEN("jne"), a != b);
			assert_int_equal(TAKEN("js"), difference < 0);
			assert_int_equal(TAKEN("jae"), (u8)a >= (u8)b);
			assert_int_equal(TAKEN("jbe"), (u8)a <= (u8)b);
			assert_int_equal(TAKEN("jl"), a < b);
			assert_int_equal(TAKEN("jg"), a > b);
		}
	}
	assert_int_equal(branch_taken_with("jrcxz"), 0);
}

TEST(code_with_an_unknown_path_or_beyond_the_limits_is_not_read)
{
	u8 code[FLOW_STEPS_MAX + 1];

	assert_false(READ("\xff\xe0"));				/* jmp rax */
	assert_false(READ("\x74\x7f\xc3"));			/* a branch out of the file */
	assert_false(READ("\x74\x01\xb8\x90\x90\x90\x90\xc3")); /* a branch into a mov */

	memset(code, 0x90, sizeof(code));
	code[FLOW_STEPS_MAX] = 0xc3;
	assert_true(read_code(code + 1, FLOW_STEPS_MAX));
	assert_false(read_code(code, FLOW_STEPS_MAX + 1));

	for (size_t i = 0; i < FLOW_RETURNS_MAX; i++)
		memcpy(code + 3 * i, (u8[]){ 0x74, 1, 0xc3 }, 3); /* je over a ret */
	code[3UL * FLOW_RETURNS_MAX] = 0xc3;
	assert_true(read_code(code + 3, 3 * FLOW_RETURNS_MAX - 2));
	assert_false(read_code(code, 3 * FLOW_RETURNS_MAX + 1));
}

/* @early has five bytes. */
#define GO_FUNCTION(early)                                                                 \
	"\x48\x83\xec\x40"		   /* 0: sub rsp, 0x40 */                          \
	"\x48\x8d\x0d\x35\x00\x00\x00"	   /* 4: lea rcx, [64] */                          \
	"\x48\x89\x4c\x24\x28"		   /* 11: mov [rsp + 0x28], rcx */                 \
	"\x48\x8d\x4c\x24\x28"		   /* 16: lea rcx, [rsp + 0x28] */                 \
	"\x48\x89\x4c\x24\x30" early	   /* 21: mov [rsp + 0x30], rcx */                 \
	"\x48\x8b\x54\x24\x30\x48\x8b\x02" /* 31: mov rdx, [rsp + 0x30]; mov rax, [rdx] */ \
	"\xff\xd0"			   /* 39: call rax */                              \
	"\x48\x8b\x44\x24\x10"		   /* 41: mov rax, [rsp + 0x10] */                 \
	"\x48\x8b\x5c\x24\x18"		   /* 46: mov rbx, [rsp + 0x18] */                 \
	"\x48\x8b\x4c\x24\x20"		   /* 51: mov rcx, [rsp + 0x20] */                 \
	"\x48\x83\xc4\x40\xc3\xcc\xcc\xcc" /* 56: add rsp, 0x40; ret */                    \
	"\x48\x83\xec\x08\x75\x00"	   /* 64, the closure: sub rsp, 8; jne 70 */       \
	"\x48\x83\xc4\x08\xc3"		   /* 70: add rsp, 8; ret */

TEST(a_deferred_closure_stands_for_the_return_if_the_results_are_final)
{
	struct deferred_exit exit;

	assert_true(READ(GO_FUNCTION("\x48\x89\x44\x24\x10"))); /* mov [rsp + 0x10], rax */
	assert_true(exits_find_deferred(&binary, flow, &exit));
	assert_int_equal(exit.code, ENTRY + 64);
	assert_int_equal(exit.site.address, ENTRY + 68);
	assert_int_equal(exit.site.frame, 0x50);
	assert_memory_equal(exit.results, ((u32[]){ 0x20, 0x28, 0x30 }), sizeof(exit.results));
	assert_true(exits_deferred_covers(flow, &exit, ENTRY + 60));

	assert_true(READ(GO_FUNCTION("\x48\x8d\x44\x24\x10"))); /* lea rax, [rsp + 0x10] */
	assert_false(exits_find_deferred(&binary, flow, &exit));
	assert_true(READ(GO_FUNCTION("\x48\x8b\x54\x24\x30"))); /* the closure, for another use */
	assert_false(exits_find_deferred(&binary, flow, &exit));
}

/* In random code every instruction has two bytes, and all branches lead forwards. */
enum {
	SET_AL = 0xb0,
	SET_CL = 0xb1,
	JE = 0x74,
	JNE = 0x75,
	JMP = 0xeb,
	POP = 0x8f,
	RET = 0xf3
};

#define RANDOM_LEN 24

static void make_random(u8 *code, u64 *seed)
{
	static const u8 kinds[] = { SET_AL, SET_CL, SET_CL, JE, JNE, JMP, POP };

	for (size_t at = 0; at < RANDOM_LEN - 2; at += 2) {
		code[at] = kinds[next_random(seed) % sizeof(kinds)];
		/* After POP, 0xc3 names rbx. */
		code[at + 1] =
			code[at] == POP ? 0xc3 : next_random(seed) % (RANDOM_LEN - 2 - at) & ~1;
	}
	memcpy(code + RANDOM_LEN - 2, (u8[]){ RET, 0xc3 }, 2);
}

/* Runs it with random flags: one site must count, with the final result and the right frame. */
static void run_random(const u8 *code, u64 *seed)
{
	int hits = 0, result = -1, result_at_site = -1;
	u32 frame = 0;

	for (size_t at = 0; code[at] != RET; at += 2) {
		u64 flags = next_random(seed) & ZERO_FLAG;

		for (size_t i = 0; i < exits.len; i++) {
			if (exits.items[i].address != ENTRY + at ||
			    condition_holds(exits.items[i].goes_on, flags))
				continue;
			hits++;
			result_at_site = result;
			frame = exits.items[i].frame;
		}
		frame -= code[at] == POP ? 8 : 0;
		if (code[at] == SET_AL)
			result = (int)at;
		else if (code[at] == JMP || code[at] == (flags ? JE : JNE))
			at += code[at + 1];
	}
	assert_int_equal(hits, 1);
	assert_int_equal(result_at_site, result);
	assert_int_equal(frame, 0);
}

TEST(each_call_of_random_code_passes_exactly_one_site)
{
	u8 code[RANDOM_LEN];
	int found = 0;
	u64 seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		make_random(code, &seed);
		assert_true(read_code(code, sizeof(code)));
		if (!find(RANDOM_LEN - 2, 0))
			continue;
		found++;
		for (int run = 0; run < 31; run++)
			run_random(code, &seed);
	}
	assert_true(found > ROUNDS / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stack_protectors_branch_stands_for_the_return),
		cmocka_unit_test(
			a_tail_that_changes_the_result_or_hides_the_frame_keeps_its_return),
		cmocka_unit_test(a_branch_in_a_loop_or_none_at_all_keeps_the_return),
		cmocka_unit_test(only_paths_with_a_wanted_result_get_a_site),
		cmocka_unit_test(each_condition_agrees_with_the_comparison_that_it_names),
		cmocka_unit_test(code_with_an_unknown_path_or_beyond_the_limits_is_not_read),
		cmocka_unit_test(a_deferred_closure_stands_for_the_return_if_the_results_are_final),
		cmocka_unit_test(each_call_of_random_code_passes_exactly_one_site),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
