// SPDX-License-Identifier: MIT
/* Reads the vDSO's symbols and /proc/kallsyms. libbcc would read the latter for root only. */
#include "stack/kernel.h"

#include <fcntl.h>

#include "probe/vdso.h"
#include "stack/native.h"
#include "stack/table.h"

/* "ffffffff81000000 T name", and perhaps a tab and a module. */
static int parse_line(struct table *table, char *line)
{
	char *rest;
	u64 address = strtoull(line, &rest, 16);

	if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
	    starts_with(rest + 3, "__pfx_"))
		return 0;
	rest[3 + strcspn(rest + 3, "\t")] = '\0';
	return table_add(table, address, 0, rest + 3);
}

static void read_kallsyms(void *data, void *owner __maybe_unused)
{
	struct table *table = data;

	table_read(table, open("/proc/kallsyms", O_RDONLY | O_CLOEXEC), parse_line);
	if (!table->entries.len)
		log_warn(
			"kernel frames have no names; add CAP_SYSLOG, or lower kernel.kptr_restrict");
}

const char *kernel_name(struct attachments *cache, u64 address)
{
	static const struct attachment_type type = { sizeof(struct table), read_kallsyms,
						     table_free };

	return table_find(attachment_get(cache, &type, NULL), address, NULL) ?: "[kernel]";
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
