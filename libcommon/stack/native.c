// SPDX-License-Identifier: MIT
/* Attaches a table of functions, a cache of frames and libdw's CFI to a file. */
#include "stack/native.h"

#include <stdio.h>
#include <sys/stat.h>

#include "probe/debugfile.h"
#include "probe/demangle.h"
#include "probe/dwarfcopy.h"
#include "stack/table.h"

#define CALL_LENGTH_MAX 7
#define START_LENGTH_MAX 48	  /* of _start, up to the end of its call */
#define CLONE_LENGTH_MAX 24	  /* from the system call to the end of the call */
#define CACHED_ADDRESSES_MAX 8192 /* of one file */

struct cfi {
	Elf *elf; /* a handle of its own, since the binary's is dropped after each use */
	Dwarf_CFI *rules;
};

u64 native_address(const struct binary *binary, u64 offset)
{
	vec_for_each(segment, &binary->segments) {
		if ((segment->p_flags & PF_X) && offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	}
	return 0;
}

static void read_functions(void *table, void *binary)
{
	symbols_each_once(binary, table_add_function, table);
	binary_forget(binary);
	table_sort(table);
	table_page_out(table);
}

const char *native_function(struct binary *binary, u64 address, u64 *start)
{
	static const struct attachment_type type = { sizeof(struct table), read_functions,
						     table_free };

	return table_find(attachment_get(&binary->attachments, &type, binary), address, start);
}

struct naming {
	struct frames *frames;
	enum frame_kind kind;
	const char *symbol;
	const struct frame *frame;
	size_t inlined_count;
	const struct frame *inlined[INLINE_DEPTH_MAX];
};

static const struct frame *get_frame(const struct naming *naming, const char *symbol,
				     const struct source_place *place)
{
	char name[FRAME_NAME_MAX + 2]; /* with room for frame_get_at() to see that it is too long */

	symbol = demangle(symbol, false);
	/* In a full symbol table, a name may have its version after an @. */
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(symbol, "@"), symbol);
	return frame_get_at(naming->frames, naming->kind, name, place->file, place->line);
}

static void add_place(const struct source_place *place, bool is_inlined, void *data)
{
	struct naming *naming = data;

	if (!is_inlined && naming->symbol)
		naming->frame = get_frame(naming, naming->symbol, place);
	else if (is_inlined && naming->inlined_count == INLINE_DEPTH_MAX)
		naming->inlined[INLINE_DEPTH_MAX - 1] =
			frame_get(naming->frames, FRAME_MARK, "[cut]");
	else if (is_inlined)
		naming->inlined[naming->inlined_count++] =
			get_frame(naming, place->function ?: "[inlined]", place);
}

static const struct attachment_type dwarf_is_ignored = { sizeof(bool) };

void native_ignore_dwarf(struct binary *binary)
{
	attachment_get(&binary->attachments, &dwarf_is_ignored, NULL);
}

static bool is_program(struct binary *binary)
{
	const char *name = binary_name(binary);

	return !strstr(name, ".so") && !strstr(name, "vdso") &&
	       !attachment_find(&binary->attachments, &dwarf_is_ignored);
}

static void name_code(struct naming *naming, struct binary *binary, u64 address)
{
	char name[FRAME_NAME_MAX + 2];

	naming->symbol = native_function(binary, address, NULL);
	if (naming->kind == FRAME_GO)
		go_places_each(binary, address, add_place, naming);
	else if (!attachment_find(&binary->attachments, &dwarf_is_ignored))
		dwarf_places_each(binary, address, add_place, naming);
	if (!naming->symbol) {
		snprintf(name, sizeof(name), "[%s]", binary_name(binary));
		naming->frame = frame_get(naming->frames, FRAME_UNKNOWN, name);
	} else if (!naming->frame) {
		naming->frame =
			get_frame(naming, naming->symbol, &(struct source_place){ .file = "" });
	}
	if (naming->symbol && is_program(binary)) {
		frame_mark_in_program(naming->frame);
		for (size_t i = 0; i < naming->inlined_count; i++)
			frame_mark_in_program(naming->inlined[i]);
	}
}

/* The length of an x86-64 indirect call (ff, a ModRM byte and its operand), or 0. */
static size_t indirect_call_length(const u8 *bytes)
{
	u8 mode = bytes[1] >> 6, base = bytes[1] & 7;
	size_t len = 2 + (mode != 3 && base == 4);

	if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 2 || (!mode && (base == 4 ? bytes[2] & 7 : base) == 5))
		return len + 4;
	return len + (mode == 1);
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const u8 sigreturn[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };

static bool is_in_sigreturn(const struct binary *binary, u64 address)
{
	u8 bytes[2 * sizeof(sigreturn)];

	return binary->header.e_machine == EM_X86_64 &&
	       binary_read(binary, address - sizeof(sigreturn), bytes, sizeof(bytes)) &&
	       memmem(bytes, sizeof(bytes), sigreturn, sizeof(sigreturn));
}

/* Whether the call before @address is the one in _start, or that of a new thread in clone(). */
static bool is_in_entry(const struct binary *binary, u64 address)
{
	/* syscall; test %eax, %eax; jnz, whose distance is left out; xor %ebp, %ebp */
	static const u8 test[] = { 0x0f, 0x05, 0x85, 0xc0, 0x75 }, clear[] = { 0x31, 0xed };
	u8 bytes[CLONE_LENGTH_MAX];
	const u8 *at;

	if (address - 1 - binary->header.e_entry < START_LENGTH_MAX)
		return true;
	if (!binary_read(binary, address - sizeof(bytes), bytes, sizeof(bytes)))
		return false;
	at = memmem(bytes, sizeof(bytes) - 1 - sizeof(clear), test, sizeof(test));
	return at && !memcmp(at + sizeof(test) + 1, clear, sizeof(clear));
}

enum return_kind native_return_kind(const struct binary *binary, u64 address)
{
	u8 bytes[CALL_LENGTH_MAX + sizeof(sigreturn)];
	const u8 *end = bytes + CALL_LENGTH_MAX;
	bool is_call;

	if (binary->header.e_machine != EM_X86_64 ||
	    !binary_read(binary, address - CALL_LENGTH_MAX, bytes, sizeof(bytes)))
		return RETURN_FROM_CALL;
	if (!memcmp(end, sigreturn, sizeof(sigreturn)))
		return RETURN_FROM_SIGNAL;
	is_call = end[-5] == X86_CALL;
	for (size_t len = 2; len <= CALL_LENGTH_MAX; len++)
		is_call |= indirect_call_length(end - len) == len;
	if (!is_call)
		return RETURN_WITHOUT_CALL;
	return is_in_entry(binary, address) ? RETURN_TO_ENTRY : RETURN_FROM_CALL;
}

static void free_cache(void *cache)
{
	map_free(cache);
}

const struct native_code *native_code(struct frames *frames, struct binary *binary, u64 address)
{
	static const struct attachment_type type = { sizeof(struct map), .free = free_cache };
	static struct native_code without_memory;
	struct map *cache = attachment_get(&binary->attachments, &type, binary);
	struct native_code *code = cache ? map_find(cache, &address, sizeof(address)) : NULL;
	struct naming naming;
	struct go_frame go;
	size_t size;

	if (code) {
		map_touch(cache, code);
		return code;
	}
	go = go_frame_at(binary, address);
	naming = (struct naming){ frames, go.role == GO_NONE ? FRAME_NATIVE : FRAME_GO };
	name_code(&naming, binary, address);
	size = naming.inlined_count * sizeof(void *);
	if (cache && cache->len == CACHED_ADDRESSES_MAX)
		map_remove(cache, map_oldest(cache));
	code = cache ? map_add(cache, &address, sizeof(address), sizeof(*code) + size) : NULL;
	if (!code) {
		without_memory = (struct native_code){ .go = go, naming.frame };
		return &without_memory;
	}
	*code = (struct native_code){ native_return_kind(binary, address + 1),
				      is_in_sigreturn(binary, address), go, naming.frame,
				      naming.inlined_count };
	memcpy(code->inlined, naming.inlined, size);
	return code;
}

/* libdw loads these sections whole. If the file has none, it loads all that follows the segment. */
static bool cfi_is_too_large(struct binary *binary)
{
	static const char *const names[] = { ".eh_frame", ".eh_frame_hdr" };
	struct stat status;
	GElf_Shdr header;

	array_for_each(name, names) {
		for (Elf_Scn *at = NULL; (at = binary_next_section(binary, at, *name, &header));) {
			if (header.sh_size > SECTION_MAX)
				return true;
		}
	}
	return !binary_section(binary, names[0], &header) &&
	       (fstat(binary->fd, &status) || status.st_size > SECTION_MAX);
}

/* For a segment with no section, libdw loads the file, and libelf leaks what it had read before. */
static void load_if_only_segment(struct binary *binary, Elf *elf)
{
	GElf_Shdr header;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME &&
		    !binary_section(binary, ".eh_frame", &header))
			elf_rawfile(elf, NULL);
	}
}

static void read_cfi(void *data, void *binary)
{
	struct cfi *cfi = data;

	cfi->elf = cfi_is_too_large(binary) ? NULL : binary_new_elf(binary);
	if (!cfi->elf)
		return;
	load_if_only_segment(binary, cfi->elf);
	cfi->rules = dwarf_getcfi_elf(cfi->elf);
}

static void free_cfi(void *data)
{
	struct cfi *cfi = data;

	if (cfi->rules)
		dwarf_cfi_end(cfi->rules);
	elf_end(cfi->elf);
}

static void read_debug_frame(void *copy, void *binary)
{
	static const char *const sections[] = { ".debug_frame", NULL };
	struct binary *debug = NULL;

	if (!dwarf_copy_open(copy, binary, sections) && (debug = debug_file_open(binary)))
		dwarf_copy_open(copy, debug, sections);
	binary_free(debug);
	binary_forget(binary);
}

static void free_debug_frame(void *copy)
{
	dwarf_copy_close(copy);
}

static Dwarf_Frame *rules_at(Dwarf_CFI *rules, u64 address)
{
	Dwarf_Frame *frame;

	return rules && !dwarf_cfi_addrframe(rules, address, &frame) ? frame : NULL;
}

static Dwarf_CFI *debug_frame(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct dwarf_copy), read_debug_frame,
						     free_debug_frame };
	const struct dwarf_copy *copy = attachment_get(&binary->attachments, &type, binary);

	return copy && copy->dwarf ? dwarf_getcfi(copy->dwarf) : NULL;
}

Dwarf_Frame *native_cfi(struct binary *binary, u64 address)
{
	static const struct attachment_type type = { sizeof(struct cfi), read_cfi, free_cfi };
	const struct cfi *cfi = attachment_get(&binary->attachments, &type, binary);

	return rules_at(cfi ? cfi->rules : NULL, address) ?: rules_at(debug_frame(binary), address);
}
