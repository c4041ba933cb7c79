// SPDX-License-Identifier: MIT
/* Tells the tool that a process maps other files than before. */
#include "bpf/include/common.bpf.h"

/* At the function that the dynamic loader calls for the sake of debuggers. */
SEC("uprobe")
int libraries_changed(void *ctx)
{
	__u32 pid = current_pid();

	if (pid == bpf_get_attach_cookie(ctx) >> 32)
		report_change(CHANGE_MAPS, pid, 0);
	return 0;
}

/* At the first code that a file of -b runs, so that the process is traced from there on. */
SEC("uprobe")
int named_file_starts(void *ctx)
{
	__u32 pid = current_pid();

	if (!is_chosen(pid))
		return 0;
	if (!add_member(SET_MAPPER, pid))
		count(COUNTER_CHANGES_LOST);
	report_change(CHANGE_MAPS, pid, 0);
	return 0;
}
