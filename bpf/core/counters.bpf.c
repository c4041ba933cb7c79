// SPDX-License-Identifier: MIT
/* Support for programs that read counters: reports threads, and faults arguments in. */
#include "bpf/include/counters.bpf.h"
#include "bpf/include/site.bpf.h"

/* A counter cannot be inherited if BPF is to read it, so the tool opens them for each new task. */
SEC("raw_tp/sched_process_fork")
int on_task_start(struct bpf_raw_tracepoint_args *ctx)
{
	if (is_chosen(current_pid()))
		report_change(CHANGE_TASK_START, visible_tid(ctx->args[1]), 0);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit(struct bpf_raw_tracepoint_args *ctx)
{
	__u32 tid = current_tid();

	if (bpf_map_lookup_elem(&thread_slots, &tid))
		report_change(CHANGE_TASK_EXIT, tid, 0);
	return 0;
}

/* Runs before the program that reads counters, which cannot sleep for a page fault. */
SEC("uprobe")
int touch_arguments(void *ctx)
{
	/* Another program counts this trap. */
	const struct site_spec *spec = site_find(bpf_get_attach_cookie(ctx));
	struct scratch *scratch = spec ? scratch_get() : NULL;

	if (scratch) {
		scratch->at = 0;
		items_append(scratch, spec, 0);
		scratch_put(scratch);
	}
	return 0;
}
