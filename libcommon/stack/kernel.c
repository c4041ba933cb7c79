// SPDX-License-Identifier: MIT
#include "stack/kernel.h"

#include <fcntl.h>

#include "stack/table.h"

static struct table names;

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

const struct frame *kernel_frame(u64 address)
{
	static bool has_read;
	const struct table_entry *entry;

	if (!has_read) {
		int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

		has_read = true;
		if (fd >= 0)
			table_read(&names, fd, parse_line);
		if (!names.entries.len)
			log_warn(
				"kernel frames have no names; add CAP_SYSLOG, or lower kernel.kptr_restrict");
	}
	entry = table_find(&names, address);
	return frame_get(FRAME_KERNEL, "%s", entry ? table_name(&names, entry) : "[kernel]");
}

void kernel_names_free(void)
{
	table_free(&names);
}
