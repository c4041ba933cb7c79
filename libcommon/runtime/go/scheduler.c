// SPDX-License-Identifier: MIT
/* Finds the scheduler's functions by name. They have kept their arguments since Go 1.18. */
#include "runtime/go/scheduler.h"

#include "bpf/sched/goroutines.h"
#include "probe/function.h"
#include "probe/golang.h"
#include "runtime/go/goroutines.h"
#include "stack/interpreters.h"
#include "trace/calls.h"

static const struct {
	const char *name;
	enum goroutine_change change;
} hooks[] = {
	{ "runtime.execute", GOROUTINE_RUNS },
	{ "runtime.gopark", GOROUTINE_PARKS },
	{ "runtime.goschedImpl", GOROUTINE_YIELDS },
	{ "runtime.preemptPark", GOROUTINE_SUSPENDED },
	{ "runtime.goexit0", GOROUTINE_EXITS },
	{ "runtime.runqput", GOROUTINE_READY },
	{ "runtime.gcAssistAlloc1", GOROUTINE_ASSISTS },

	/* A system call has returned, and its P has been taken. Go 1.26 renamed the function. */
	{ "runtime.exitsyscall0", GOROUTINE_YIELDS },
	{ "runtime.exitsyscallNoP", GOROUTINE_YIELDS },
};

struct scheduler {
	bool is_go, is_known;
	struct wanted_function functions[ARRAY_SIZE(hooks)];
};

static void find_scheduler(void *data, void *binary)
{
	struct scheduler *scheduler = data;
	unsigned int version;

	scheduler->is_go = is_go(binary);
	version = scheduler->is_go && binary_is_native(binary) ? go_version(binary) : 0;
	if (version < GO_VERSION_MIN || version > GO_VERSION_MAX)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		scheduler->functions[i].name = hooks[i].name;
	scheduler->is_known = functions_find(binary, scheduler->functions, ARRAY_SIZE(hooks)) ==
			      ARRAY_SIZE(hooks) - 1;
}

static const struct scheduler *scheduler_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct scheduler), find_scheduler };

	return attachment_get(&binary->attachments, &type, binary);
}

static int add_hook(struct producer *producer, struct binary *binary,
		    const struct wanted_function *function, enum goroutine_change change)
{
	struct pick entry = { "on_change", .label = function->name, .spec.role = change };
	struct pick exit = { "on_change", .label = function->name,
			     .spec.role = GOROUTINE_ASSISTED };

	if (change == GOROUTINE_ASSISTS) {
		int err = call_sites_add(producer, binary, function, &entry, &exit);

		return err == -ENOEXEC ? 0 : err;
	}
	entry.address = go_stack_check(binary, function->address);
	return site_add(producer, binary, &entry);
}

int go_scheduler_pick(struct producer *producer, struct binary *binary)
{
	const struct scheduler *scheduler = scheduler_of(binary);
	int err = 0;

	for (size_t i = 0; scheduler && scheduler->is_known && !err && i < ARRAY_SIZE(hooks); i++) {
		if (scheduler->functions[i].address)
			err = add_hook(producer, binary, &scheduler->functions[i], hooks[i].change);
	}
	return err;
}

static bool has_unknown_scheduler(struct binary *binary)
{
	const struct scheduler *scheduler = scheduler_of(binary);

	return scheduler && scheduler->is_go && !scheduler->is_known;
}

bool go_scheduler_is_unknown(const struct process *process)
{
	static const struct frame_reader unknown = { .is_in = has_unknown_scheduler };
	u64 bias;

	return runtime_file(process, &unknown, &bias);
}
