// SPDX-License-Identifier: MIT
/* The system calls that create uprobe links. */
#include "trace/uprobe.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In the uprobe PMU's config, as its format directory says. */
#define PERF_SEMAPHORE_SHIFT 32

/* The part of union bpf_attr for this link type, which libbpf 1.1 does not know. */
struct multi_link_attr {
	u32 program, target, attach_type, link_flags;
	u64 path, offsets, semaphores, cookies;
	u32 count, flags, pid, unused;
};

int uprobe_link_all(const struct uprobes *uprobes)
{
	struct multi_link_attr attr = {
		.program = uprobes->program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (u64)uprobes->path,
		.offsets = (u64)uprobes->offsets,
		.semaphores = (u64)uprobes->semaphores,
		.cookies = (u64)uprobes->cookies,
		.count = uprobes->count,
		.pid = uprobes->pid,
	};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return link < 0 ? -errno : link;
}

static u32 uprobe_pmu(void)
{
	static char type[16];
	FILE *file = *type ? NULL : fopen("/sys/bus/event_source/devices/uprobe/type", "re");

	if (file) {
		if (!fgets(type, sizeof(type), file))
			*type = '\0';
		fclose(file);
	}
	return strtoul(type, NULL, 10);
}

/* Never with `inherit`: the kernel would look for our path in the target, and fail its fork(). */
int uprobe_link_first(const struct uprobes *uprobes)
{
	struct perf_event_attr attr = {
		.type = uprobe_pmu(),
		.size = sizeof(attr),
		.config = uprobes->semaphores[0] << PERF_SEMAPHORE_SHIFT,
		.uprobe_path = (u64)uprobes->path,
		.probe_offset = uprobes->offsets[0],
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = uprobes->cookies[0]);
	int event, link;

	if (!attr.type)
		return -ENODEV;
	event = (int)syscall(SYS_perf_event_open, &attr, uprobes->pid ?: -1, uprobes->pid ? -1 : 0,
			     -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -errno;
	link = bpf_link_create(uprobes->program, event, BPF_PERF_EVENT, &options);
	close(event); /* the link holds it */
	return link;
}
