// SPDX-License-Identifier: MIT
/* Reads a build of PHP from what a stripped file keeps: its exported symbols and its build ID. */
#include "runtime/php/build.h"

#include <stdio.h>

#include "probe/symbols.h"
#include "runtime/php/releases.h"
#include "util/log.h"

#define BUILD_ID_MAX 32

static int note_symbol(const struct symbol *symbol, void *data)
{
	struct php_build *build = data;

	if (streq(symbol->name, "executor_globals")) {
		build->globals = symbol->address;
	} else if (streq(symbol->name, "execute_ex")) {
		build->execute = symbol->address;
		build->execute_size = symbol->size;
	}
	return 0;
}

/* PHP compares each extension's build ID with its own, a string such as "API20220829,NTS". */
static const struct php_layout *find_build_id(const char *bytes, size_t size)
{
	array_for_each(layout, php_releases) {
		char id[BUILD_ID_MAX];
		int len = snprintf(id, sizeof(id), "API%u,NTS", layout->api);

		if (memmem(bytes, size, id, len + 1))
			return layout;
	}
	return NULL;
}

static const struct php_layout *find_layout(struct binary *binary)
{
	const struct php_layout *layout = NULL;
	char chunk[16 << 10];
	GElf_Shdr section;

	if (!binary_is_native(binary) || !binary_section(binary, ".rodata", &section) ||
	    section.sh_size > SECTION_MAX)
		return NULL;
	for (u64 at = 0; !layout && at < section.sh_size; at += sizeof(chunk) - BUILD_ID_MAX) {
		size_t size = min(sizeof(chunk), section.sh_size - at);

		if (!binary_read(binary, section.sh_addr + at, chunk, size))
			break;
		layout = find_build_id(chunk, size);
	}
	return layout;
}

static void read_build(void *data, void *binary)
{
	struct php_build *build = data;

	symbols_mentioning(binary, "executor_globals", note_symbol, build);
	if (!build->execute)
		return;
	/* A thread-safe build has executor_globals_offset instead. */
	build->layout = build->globals ? find_layout(binary) : NULL;
	binary_forget(binary);
	if (!build->layout)
		log_warn_once(
			"this build of PHP is unknown, so its stacks have only native frames; cpuflame(8) lists the known ones");
}

const struct php_build *php_build_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct php_build), read_build };
	const struct php_build *build = attachment_get(&binary->attachments, &type, binary);

	return build && build->layout ? build : NULL;
}
