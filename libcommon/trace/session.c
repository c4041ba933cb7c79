// SPDX-License-Identifier: MIT
/* The maps that all BPF programs of a run share; bpf/include/session.bpf.h defines them. */
#include "trace/session.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "process/selection.h"
#include "report/totals.h"
#include "trace/features.h"

#include "session.skel.h"

#define BUFFER_MIN (64 << 10)
#define BUFFER_MAX (1 << 30)

struct trace_settings trace_settings = { .strsize = 256 };

const struct opt trace_options[] = {
	{ 0, "strsize", "N", "Read at most N bytes of a string (default 256)",
	  OPT_UINT(&trace_settings.strsize, 1, STRSIZE_MAX), .needs = CAN_READ_STRINGS },
	{ 0, "buffer-size", "SIZE", "Size of the kernel's buffer for events, such as 32M",
	  OPT_SIZE(&trace_settings.buffer_size, 4096, BUFFER_MAX), .needs = CAN_BUFFER_EVENTS },
	{},
};

/* Only under -v: libbpf's log of a refused program runs to thousands of lines. */
static __printf(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format,
				       va_list args)
{
	return log_verbose && level == LIBBPF_WARN ? vfprintf(stderr, format, args) : 0;
}

static bool has_spare_descriptors(void)
{
	int spares[32], count = 0;
	bool has_all;

	while (count < (int)ARRAY_SIZE(spares) && (spares[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	has_all = count == ARRAY_SIZE(spares);
	while (count--)
		close(spares[count]);
	return has_all;
}

int fail_load(int err, const char *what)
{
	const char *remedy = "Linux 6.1 or later is needed, and -v shows the kernel's reason";

	/* With no descriptor left to probe a feature, libbpf reports it as missing. */
	if (err != -EPERM && !has_spare_descriptors())
		err = -EMFILE;
	if (err == -EPERM)
		remedy =
			"run as root of the host, with bpf() allowed by any seccomp or lockdown policy";
	else if (err == -EMFILE || err == -ENFILE)
		remedy = "raise ulimit -n";
	else if (err == -ENOMEM)
		remedy = "raise the memory limit, or lower --buffer-size";
	return fail(-err, "the kernel refused the BPF program for %s: %s; %s", what, strerror(-err),
		    remedy);
}

/* Each traced process takes a descriptor for each of its links. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int load_maps(struct session *session)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &session->tasks,
		    .ctx_size_in = sizeof(session->tasks));
	u32 size = BUFFER_MIN;
	void *mapped;
	int err;

	while (size < trace_settings.buffer_size)
		size *= 2;
	trace_settings.buffer_size = size;
	session->bpf = session_bpf__open();
	if (!session->bpf)
		return -ENOMEM;
	session->bpf->maps.events.max_entries = size;
	err = session_bpf__load(session->bpf);
	if (err)
		return err == -1 ? -errno : err;
	mapped = mmap(NULL, sizeof(struct state), PROT_READ | PROT_WRITE, MAP_SHARED,
		      session->bpf->maps.state.map_fd, 0);
	if (mapped == MAP_FAILED)
		return -errno;
	session->state = mapped;
	session->events = session->bpf->maps.events.map_fd;
	session->changes = session->bpf->maps.changes.map_fd;
	return bpf_prog_test_run_opts(session->bpf->progs.describe_tasks.prog_fd, &run);
}

int session_open(struct session *session)
{
	int err;

	libbpf_set_print(print_libbpf);
	/* libbpf keeps the answer. Later there may be no descriptor to read it with. */
	libbpf_num_possible_cpus();
	raise_descriptor_limit();
	err = features_require();
	if (err)
		return err;
	err = load_maps(session);
	session->writes = session->bpf ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
	return err ? fail_load(err, "the run's tables") : 0;
}

void session_close(struct session *session)
{
	if (session->state)
		munmap((void *)session->state, sizeof(struct state));
	if (session->bpf && session->writes >= 0)
		close(session->writes);
	session_bpf__destroy(session->bpf);
}

void session_set_live(struct session *session, bool live)
{
	__atomic_store_n(&session->state->live, live, __ATOMIC_SEQ_CST);
}

int session_share(const struct session *session, struct bpf_object *object, struct env *env)
{
	const struct {
		const char *name;
		int fd;
	} shared[] = {
		{ "state", session->bpf->maps.state.map_fd },
		{ "members", session->bpf->maps.members.map_fd },
		{ "sites", session->bpf->maps.sites.map_fd },
		{ "first_sites", session->bpf->maps.first_sites.map_fd },
		{ "interpreters", session->bpf->maps.interpreters.map_fd },
		{ "events", session->bpf->maps.events.map_fd },
		{ "changes", session->bpf->maps.changes.map_fd },
	};

	array_for_each(map, shared) {
		int err =
			bpf_map__reuse_fd(bpf_object__find_map_by_name(object, map->name), map->fd);

		if (err)
			return err;
	}
	env->tasks = session->tasks;
	env->own_pid = getpid();
	env->wake_level = trace_settings.buffer_size / 8;
	env->needs_chosen = selection_has_tree() || selection_has_traits();
	env->needs_mapper = selection_needs_mapping();
	return 0;
}

void session_update_totals(struct session *session)
{
	u64 *const sums[] = {
		[COUNTER_LOST] = &totals.lost,
		[COUNTER_UNPAIRED] = &totals.unpaired,
		[COUNTER_EVICTED] = &totals.evicted,
		[COUNTER_TRUNCATED] = &totals.truncated,
	};

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
		u64 now = session->state->counters[i];

		*sums[i] += now - session->counted[i];
		session->counted[i] = now;
	}
	for (enum expense kind = 0; kind < EXPENSE_DIRECT_SPAN; kind++) {
		totals.expenses[kind] = 0;
		for (size_t cpu = 0; cpu < EXPENSE_CPUS; cpu++)
			totals.expenses[kind] += session->state->expenses[cpu].counts[kind];
	}
}

int session_add_site(const struct session *session, u32 id, const struct site_spec *spec)
{
	struct session_bpf *bpf = session->bpf;
	int err = bpf ? bpf_map_update_elem(
				(id < FIRST_SITES ? bpf->maps.first_sites : bpf->maps.sites).map_fd,
				&id, spec, BPF_ANY) :
			0;

	return err ? fail(-err, "no room for another site (the limit is %d); choose fewer probes",
			  SITES_MAX) :
		     0;
}

void session_remove_site(const struct session *session, u32 id)
{
	if (id < FIRST_SITES)
		session_add_site(session, id, &(struct site_spec){});
	else if (session->bpf)
		bpf_map_delete_elem(session->bpf->maps.sites.map_fd, &id);
}

void session_set_interpreter(const struct session *session, pid_t pid,
			     const struct interpreter *interpreter)
{
	if (interpreter)
		bpf_map_update_elem(session->bpf->maps.interpreters.map_fd, &pid, interpreter,
				    BPF_ANY);
	else
		bpf_map_delete_elem(session->bpf->maps.interpreters.map_fd, &pid);
}

int members_add(const struct session *session, enum process_set set, pid_t pid)
{
	int err = bpf_map_update_elem(session->bpf->maps.members.map_fd, &(u32){ set | pid },
				      &(u8){ 1 }, BPF_ANY);

	return err ? fail(-err, "no room to follow process %d (the limit is %d); choose fewer", pid,
			  PROCESSES_MAX) :
		     0;
}

void members_remove(const struct session *session, enum process_set set, pid_t pid)
{
	if (!bpf_map_delete_elem(session->bpf->maps.members.map_fd, &(u32){ set | pid }))
		__atomic_add_fetch(&session->state->removals, 1, __ATOMIC_SEQ_CST);
}

bool members_contain(const struct session *session, enum process_set set, pid_t pid)
{
	return !bpf_map_lookup_elem(session->bpf->maps.members.map_fd, &(u32){ set | pid },
				    &(u8){ 0 });
}

int members_list(const struct session *session, enum process_set set, pids_t *pids)
{
	u32 key = 0;
	int err = 0;

	/* The walk restarts whenever its current key is deleted, so it needs a bound. */
	for (size_t steps = 0; !err && steps < 8UL * PROCESSES_MAX &&
			       !bpf_map_get_next_key(session->bpf->maps.members.map_fd, &key, &key);
	     steps++) {
		if ((key ^ set) < SET_TREE)
			err = vec_push(pids, (pid_t)(key ^ set));
	}
	return err;
}
