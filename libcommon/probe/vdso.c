// SPDX-License-Identifier: MIT
/* Reads the vDSO's symbols through libbcc, and its code from our own mapping. */
#include "probe/vdso.h"

#include <bcc/bcc_elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define X86_JUMP 0xe9
#define X86_SHORT_JUMP 0xeb
#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define FRAME_TABLE_AT 12 /* in .eh_frame_hdr */

struct walk {
	symbol_visitor *visit;
	void *data;
	int result;
};

/* The vDSO is linked at address 0, so a symbol's address is its offset. */
static int visit_function(const char *name, uint64_t address, uint64_t size, void *data)
{
	struct walk *walk = data;

	walk->result = walk->visit(&(struct symbol){ name, address, size, true }, walk->data);
	return walk->result ? -1 : 0;
}

int vdso_symbols_each(symbol_visitor *visit, void *data)
{
	struct walk walk = { visit, data };

	bcc_elf_foreach_vdso_sym(visit_function, &walk);
	return walk.result;
}

/* The section headers are the last thing in it. */
struct binary *vdso_open(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	struct binary *vdso = NULL;

	if (fd < 0)
		return NULL;
	if (write(fd, header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)) > 0)
		binary_from_fd(fd, "vdso", NULL, &vdso);
	else
		close(fd);
	return vdso;
}

/* Where the function goes if it is only a jump, or else 0. */
static u64 jump_target(const struct binary *vdso, const struct symbol *symbol)
{
	u8 bytes[9] = {};
	const u8 *jump = bytes;
	s32 distance;

	if (vdso->header.e_machine != EM_X86_64 || symbol->size > sizeof(bytes) ||
	    !binary_read(vdso, symbol->address, bytes, symbol->size))
		return 0;
	if (!memcmp(bytes, X86_ENDBR64, strlen(X86_ENDBR64)))
		jump += strlen(X86_ENDBR64);
	memcpy(&distance, jump + 1, sizeof(distance));
	if (*jump == X86_SHORT_JUMP)
		return symbol->address + symbol->size + (int8_t)jump[1];
	return *jump == X86_JUMP ? symbol->address + symbol->size + distance : 0;
}

/*
 * .eh_frame_hdr lists each function's start and its record, which has its size as its fourth word.
 */
bool vdso_follow_jump(struct binary *vdso, struct symbol *symbol)
{
	u64 target = jump_target(vdso, symbol);
	GElf_Shdr table;
	s32 entry[2];
	u32 record[4];

	if (!target || !binary_section(vdso, ".eh_frame_hdr", &table))
		return false;
	for (u64 at = FRAME_TABLE_AT; at < table.sh_size; at += sizeof(entry)) {
		if (binary_read(vdso, table.sh_addr + at, entry, sizeof(entry)) &&
		    table.sh_addr + entry[0] == target &&
		    binary_read(vdso, table.sh_addr + entry[1], record, sizeof(record))) {
			symbol->address = target;
			symbol->size = record[3];
			return true;
		}
	}
	return false;
}
