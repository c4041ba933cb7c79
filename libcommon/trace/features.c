// SPDX-License-Identifier: MIT
/* Finds kernel features by trying them, and privileges by asking. */
#include "trace/features.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/closer.h"
#include "trace/uprobe.h"
#include "util/log.h"

#define SYS_UPROBE_X86_64 336

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* CAP_SYS_ADMIN stands in for the capabilities that were split from it. */
static bool has_privilege(int capability)
{
	return has_capability(capability) ||
	       (capability >= CAP_PERFMON && has_capability(CAP_SYS_ADMIN));
}

static int load_empty_program(enum bpf_prog_type type, int attach_type)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(type, NULL, "Dual MIT/GPL", code, ARRAY_SIZE(code), &options);
}

static bool try_btf(void)
{
	return !access("/sys/kernel/btf/vmlinux", F_OK);
}

/*
 * A kernel with this link type refuses "/" with EBADF. If it also refuses PID -1, it has the fix of
 * Linux 6.10, without which a link for a process fires in its main thread only.
 */
static bool try_uprobe_multi(void)
{
	int program = load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI);
	u64 offset = 0;
	struct uprobes uprobes = {
		.program = program, .path = "/", .offsets = &offset, .count = 1
	};
	bool present;

	if (program < 0)
		return false;
	present = uprobe_link_all(&uprobes) == -EBADF;
	uprobes.pid = -1;
	present = present && uprobe_link_all(&uprobes) == -EINVAL;
	close(program);
	return present;
}

/* Linux 6.18 to 7.2 gives ENXIO. It optimises a different nop, in a way that corrupts the stack. */
static bool try_long_nop(void)
{
#ifdef __x86_64__
	return syscall(SYS_UPROBE_X86_64) < 0 && errno == EPROTO;
#else
	return false;
#endif
}

static bool try_tracepoint(const char *name)
{
	int program = load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
	int link = program < 0 ? -1 : bpf_raw_tracepoint_open(name, program);

	/* Closing it now would make our next attach to any tracepoint wait for RCU. */
	if (link >= 0)
		closer_add(link, false);
	if (program >= 0)
		close(program);
	return link >= 0;
}

static bool try_socket_tracepoints(void)
{
	return try_tracepoint("sock_send_length");
}

/* sk_data_ready came with the other socket tracepoints. */
static bool try_arrival_times(void)
{
	return feature_present(FEATURE_SOCKET_TRACEPOINTS) || try_tracepoint("tcp_probe");
}

static const struct {
	const char *name;
	bool (*try)(void);
	bool needs_privilege; /* to find out */
	const char *without;
} features[FEATURE_COUNT] = {
	[FEATURE_BTF] = { "btf", try_btf, false, "nothing can be traced" },
	[FEATURE_UPROBE_MULTI] = { "uprobe_multi", try_uprobe_multi, true,
				   "probes attach by perf events: fewer, and slow to detach" },
	[FEATURE_LONG_NOP] = { "long_nop", try_long_nop, false, "every probe hit is a full trap" },
	[FEATURE_SOCKET_TRACEPOINTS] = { "socket_tracepoints", try_socket_tracepoints, true,
					 "httpsnoop and dbsnoop hook the exit of every system call" },
	[FEATURE_ARRIVAL_TIMES] = { "arrival_times", try_arrival_times, true,
				    "a server's latency starts when it reads the request" },
};

static const struct {
	const char *name;
	int capability;
	const char *without;
} privileges[] = {
	{ "CAP_BPF", CAP_BPF, "nothing can be traced" },
	{ "CAP_PERFMON", CAP_PERFMON, "nothing can be traced" },
	{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, "other users' processes cannot be traced" },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, "deleted libraries cannot be traced" },
	{ "CAP_SYS_NICE", CAP_SYS_NICE, "new children are armed later" },
	{ "CAP_SYS_ADMIN", CAP_SYS_ADMIN, "probes cannot attach without uprobe_multi" },
};

static bool is_disabled(const char *name)
{
	for (const char *at = getenv("PROBEKIT_DISABLE") ?: ""; *at; at += strspn(at, ", ")) {
		size_t len = strcspn(at, ", ");

		if (len == strlen(name) && starts_with(at, name))
			return true;
		at += len;
	}
	return false;
}

bool feature_present(enum feature feature)
{
	static bool tried[FEATURE_COUNT], present[FEATURE_COUNT];

	if (!tried[feature])
		present[feature] = !is_disabled(features[feature].name) && features[feature].try();
	tried[feature] = true;
	return present[feature];
}

static bool may_trace(void)
{
	return has_privilege(CAP_BPF) && has_privilege(CAP_PERFMON);
}

int features_require(void)
{
	if (!may_trace())
		return fail(EPERM, "no privilege to trace: %s missing; use sudo",
			    has_privilege(CAP_BPF)     ? "CAP_PERFMON is" :
			    has_privilege(CAP_PERFMON) ? "CAP_BPF is" :
							 "CAP_BPF and CAP_PERFMON are");
	if (!feature_present(FEATURE_BTF))
		return fail(
			ENOTSUP,
			"there is no /sys/kernel/btf/vmlinux; mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

/* At level 3, which is Debian's default, CAP_PERFMON is not enough. */
const char *perf_event_remedy(int err)
{
	return err == -EACCES ? "use sudo, or set kernel.perf_event_paranoid to 2" :
				"the kernel and any seccomp filter must allow perf_event_open()";
}

static void report_line(struct buf *out, const char *name, bool present, const char *without)
{
	buf_printf(out, "%-23s %s%s\n", name, present ? "yes" : "no: ", present ? "" : without);
}

void features_report(struct buf *out)
{
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
		if (features[feature].needs_privilege && !may_trace())
			buf_printf(out, "%-23s unknown without the privilege to trace\n",
				   features[feature].name);
		else
			report_line(out, features[feature].name, feature_present(feature),
				    features[feature].without);
	}
	array_for_each(privilege, privileges)
		report_line(out, privilege->name, has_privilege(privilege->capability),
			    privilege->without);
}
