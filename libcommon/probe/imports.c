// SPDX-License-Identifier: MIT
/*
 * Finds the calls to an imported function. Disassembling a large library would take a second, so
 * this searches for the bytes of a call instruction whose target is the function's PLT stub or GOT
 * slot. Those bytes do not occur by chance.
 */
#include "probe/imports.h"

#define STUB_SIZE 16
#define ARGUMENT_REACH 32 /* bytes between setting the argument and the call */

#define X86_CALL 0xe8
#define X86_CALL_SLOT "\xff\x15"
#define X86_SET_EDI 0xbf
#define ARM64_BL 0x94000000
#define ARM64_SET_W0 0x52800000

/* The addresses of the function's PLT stub and GOT slot. Either may be 0. */
struct import {
	u64 stub;
	u64 slot;
};

/* Returns the index of @name among the relocations of @section, or -1. */
static int find_relocation(struct binary *binary, const char *section, const char *name, u64 *slot)
{
	GElf_Shdr header;
	Elf_Data *relocations = section_data(binary_section(binary, section, &header));
	Elf_Data *symbols = section_data(binary_section_of_type(binary, SHT_DYNSYM, &header));
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!symbols || !section_data(elf_getscn(binary->elf, header.sh_link)))
		return -1;
	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) &&
		    streq(elf_strptr(binary->elf, header.sh_link, symbol.st_name) ?: "", name)) {
			*slot = relocation.r_offset;
			return i;
		}
	}
	return -1;
}

static bool is_arm64(const struct binary *binary)
{
	return binary->header.e_machine == EM_AARCH64;
}

static struct import find_import(struct binary *binary, const char *name)
{
	struct import import = {};
	int index = find_relocation(binary, ".rela.plt", name, &import.slot);
	GElf_Shdr stubs;

	if (index < 0)
		find_relocation(binary, ".rela.dyn", name, &import.slot);
	else if (binary_section(binary, ".plt.sec", &stubs))
		import.stub = stubs.sh_addr + (u64)index * STUB_SIZE;
	else if (binary_section(binary, ".plt", &stubs))
		import.stub = stubs.sh_addr + (u64)(index + 1 + is_arm64(binary)) * STUB_SIZE;
	return import;
}

static bool is_x86_call(const u8 *code, u64 address, const struct import *import)
{
	bool is_direct = code[0] == X86_CALL;
	s32 distance;

	if (!is_direct && memcmp(code, X86_CALL_SLOT, 2) != 0)
		return false;
	memcpy(&distance, code + 2 - is_direct, sizeof(distance));
	return address + 6 - is_direct + distance == (is_direct ? import->stub : import->slot);
}

static bool is_arm64_call(const u8 *code, u64 address, const struct import *import)
{
	u32 call = ARM64_BL | ((import->stub - address) >> 2 & 0x3ffffff);

	return address % 4 == 0 && !memcmp(code, &call, sizeof(call));
}

int import_calls_find(struct binary *binary, const char *name, u8 argument, addresses_t *calls)
{
	const struct import import = find_import(binary, name);
	const u8 x86_set[] = { X86_SET_EDI, argument, 0, 0, 0 };
	const u32 arm64_set = ARM64_SET_W0 | argument << 5;
	bool arm64 = is_arm64(binary);
	GElf_Shdr header;
	Elf_Data *text =
		import.slot ? section_data(binary_section(binary, ".text", &header)) : NULL;
	int err = 0;

	for (size_t at = ARGUMENT_REACH; !err && text && at + 6 <= text->d_size; at++) {
		const u8 *code = (const u8 *)text->d_buf + at;

		if ((arm64 ? is_arm64_call : is_x86_call)(code, header.sh_addr + at, &import) &&
		    memmem(code - ARGUMENT_REACH, ARGUMENT_REACH,
			   arm64 ? (const void *)&arm64_set : x86_set,
			   arm64 ? sizeof(arm64_set) : sizeof(x86_set)))
			err = vec_push(calls, header.sh_addr + at);
	}
	return err;
}
