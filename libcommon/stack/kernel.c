// SPDX-License-Identifier: MIT
/*
 * Reads the vDSO's symbols, and asks the kernel for its own one at a time. A table of all those in
 * /proc/kallsyms would take 5 MB or more, and hold up the samples for a tenth of a second.
 */
#include "stack/kernel.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "bpf/stack/ksym.h"
#include "probe/vdso.h"
#include "stack/native.h"
#include "stack/table.h"

#include "ksym.skel.h"

struct kernel_symbols {
	struct ksym_bpf *bpf; /* NULL if there are no names */
	struct ksym last;
};

/* Whether the system lets us know where the kernel's functions are. If not, all are listed at 0. */
static bool addresses_are_shown(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char address[17] = "", type = 0;

	if (!file)
		return false;
	while (type != 'T' && fscanf(file, "%16s %c%*[^\n]", address, &type) == 2)
		continue;
	fclose(file);
	return strtoull(address, NULL, 16);
}

static void open_kernel_symbols(void *data, void *owner __maybe_unused)
{
	struct kernel_symbols *symbols = data;

	if (!addresses_are_shown())
		log_warn(
			"kernel frames have no names; add CAP_SYSLOG, or lower kernel.kptr_restrict");
	else if (!(symbols->bpf = ksym_bpf__open_and_load()))
		log_warn("kernel frames have no names: %m; -v shows the kernel's reason");
}

static void close_kernel_symbols(void *data)
{
	ksym_bpf__destroy(((struct kernel_symbols *)data)->bpf);
}

const char *kernel_name(struct attachments *cache, u64 address)
{
	static const struct attachment_type type = { sizeof(struct kernel_symbols),
						     open_kernel_symbols, close_kernel_symbols };
	struct kernel_symbols *symbols = attachment_get(cache, &type, NULL);
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_size_in = sizeof(struct ksym));
	struct ksym *symbol;

	if (!symbols || !symbols->bpf)
		return "[kernel]";
	run.ctx_in = symbol = &symbols->last;
	symbol->address = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(symbols->bpf->progs.name_address), &run) ||
	    starts_with(symbol->name, "0x"))
		return "[kernel]";
	symbol->name[strcspn(symbol->name, " ")] = '\0';
	return symbol->name;
}

struct vdso {
	struct table functions;
	struct binary *file; /* may be NULL */
};

/* Leaves out aliases such as clock_gettime, which would pass for the C library's functions. */
static int add_vdso_function(const struct symbol *symbol, void *data)
{
	struct symbol body = *symbol;
	struct vdso *vdso = data;

	if (!starts_with(symbol->name, "__"))
		return 0;
	if (vdso->file && vdso_follow_jump(vdso->file, &body))
		table_add_function(&body, &vdso->functions);
	return table_add_function(symbol, &vdso->functions);
}

static void read_vdso(void *data, void *owner __maybe_unused)
{
	struct vdso *vdso = data;

	vdso->file = vdso_open();
	vdso_symbols_each(add_vdso_function, vdso);
	table_sort(&vdso->functions);
}

static void free_vdso(void *data)
{
	struct vdso *vdso = data;

	table_free(&vdso->functions);
	binary_free(vdso->file);
}

/* A 32-bit process has a different vDSO from ours, and has it below 4 GB. */
static const struct vdso *vdso_at(struct attachments *cache, u64 start)
{
	static const struct attachment_type type = { sizeof(struct vdso), read_vdso, free_vdso };

	return start >> 32 ? attachment_get(cache, &type, NULL) : NULL;
}

const char *vdso_name(struct attachments *cache, u64 start, u64 address)
{
	const struct vdso *vdso = vdso_at(cache, start);

	return table_find(vdso ? &vdso->functions : NULL, address - start, NULL) ?: "[vdso]";
}

Dwarf_Frame *vdso_cfi(struct attachments *cache, u64 start, u64 address)
{
	const struct vdso *vdso = vdso_at(cache, start);

	return vdso && vdso->file ? native_cfi(vdso->file, address - start) : NULL;
}
