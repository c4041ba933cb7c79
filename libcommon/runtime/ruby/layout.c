// SPDX-License-Identifier: MIT
/* Recognises CRuby in a file, stripped or not, and finds its release, its TLS and vm_exec(). */
#include "runtime/ruby/layout.h"

#include "probe/symbols.h"
#include "util/log.h"

#define EVAL_BYTES_MAX 512
#define X86_JMP 0xe9
#define ARM64_B 0x05
#define EH_FRAME_HDR_USUAL 0x3b031b01 /* version 1, with a table of 32-bit offsets */

static const struct ruby_offsets releases[] = {
#include "runtime/ruby/releases.h"
};

struct ruby_symbols {
	struct symbol version, exec, eval;
};

const struct ruby_offsets *ruby_offsets_of(u32 major, u32 minor)
{
	array_for_each(release, releases) {
		if (release->major == major && release->minor == minor)
			return release;
	}
	return NULL;
}

static int note_symbol(const struct symbol *symbol, void *data)
{
	struct ruby_symbols *symbols = data;

	if (!strcmp(symbol->name, "ruby_api_version"))
		symbols->version = *symbol;
	else if (!strcmp(symbol->name, "rb_vm_exec"))
		symbols->exec = *symbol;
	else if (!strcmp(symbol->name, "rb_iseq_eval"))
		symbols->eval = *symbol;
	return 0;
}

/* The end of the function that begins at @start, by the index of .eh_frame; 0 if none does. */
static u64 function_end(struct binary *binary, u64 start)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_section(binary, ".eh_frame_hdr", &header);
	Elf_Data *data = section ? section_data(section) : NULL;
	s32 words[4];

	if (!data || data->d_size < sizeof(words))
		return 0;
	memcpy(words, data->d_buf, sizeof(words));
	if (words[0] != EH_FRAME_HDR_USUAL)
		return 0;
	/* After three words come sorted pairs of a function and its rules. */
	for (size_t at = 3 * sizeof(s32); at + sizeof(words) <= data->d_size;
	     at += 2 * sizeof(s32)) {
		memcpy(words, (const char *)data->d_buf + at, sizeof(words));
		if (header.sh_addr + words[0] == start)
			return header.sh_addr + words[2];
	}
	return 0;
}

/* Where the instruction at @address jumps to, if it is a direct jump; otherwise 0. */
static u64 jump_target(const struct binary *binary, u64 address)
{
	u8 bytes[5];
	s32 operand;

	if (!binary_read(binary, address, bytes, sizeof(bytes)))
		return 0;
	if (binary->header.e_machine == EM_AARCH64) {
		memcpy(&operand, bytes, sizeof(operand));
		return address % 4 == 0 && (u32)operand >> 26 == ARM64_B ?
			       address + ((s32)((u32)operand << 6) >> 4) :
			       0;
	}
	memcpy(&operand, bytes + 1, sizeof(operand));
	return bytes[0] == X86_JMP ? address + sizeof(bytes) + operand : 0;
}

/* From 3.3 vm_exec() has no dynamic symbol, but rb_iseq_eval() ends with a jump to it. */
static void find_exec(struct ruby_file *file, struct binary *binary,
		      const struct ruby_symbols *symbols)
{
	file->exec_start = symbols->exec.address;
	file->exec_end = symbols->exec.address + symbols->exec.size;
	for (u64 at = 0; !file->exec_end && at < min(symbols->eval.size, EVAL_BYTES_MAX); at++) {
		file->exec_start = jump_target(binary, symbols->eval.address + at);
		file->exec_end = file->exec_start ? function_end(binary, file->exec_start) : 0;
	}
}

/* A relocation without a symbol refers to the file's own TLS. */
static void note_relocation(struct ruby_tls *tls, const GElf_Rela *relocation)
{
	switch (relocation->r_info) {
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		tls->module_at = relocation->r_offset;
		break;
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		tls->offset_at = relocation->r_offset + sizeof(u64);
		tls->variable = relocation->r_addend;
		break;
	default:
		break;
	}
}

static void find_tls(struct ruby_tls *tls, struct binary *binary)
{
	static const char *const names[] = { ".rela.dyn", ".rela.plt" };
	GElf_Rela relocation;
	GElf_Shdr header;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++) {
		if (segment.p_type == PT_TLS)
			tls->words = segment.p_memsz / sizeof(u64);
	}
	array_for_each(name, names) {
		Elf_Scn *section = binary_section(binary, *name, &header);
		Elf_Data *data = section ? section_data(section) : NULL;

		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
			note_relocation(tls, &relocation);
	}
}

static void read_file(void *data, void *owner)
{
	struct ruby_symbols symbols = {};
	const struct ruby_offsets *offsets;
	struct ruby_file *file = data;
	struct binary *binary = owner;
	u32 version[2];

	symbols_mentioning(binary, "ruby_api_version", note_symbol, &symbols);
	if (!symbols.version.address ||
	    !binary_read(binary, symbols.version.address, version, sizeof(version)))
		return;
	offsets = ruby_offsets_of(version[0], version[1]);
	if (offsets && binary_is_native(binary)) {
		find_exec(file, binary, &symbols);
		find_tls(&file->layout.tls, binary);
		binary_forget(binary);
	}
	if (offsets && file->exec_end && file->layout.tls.words)
		file->layout.offsets = *offsets;
	else
		log_warn_once(
			"the methods of this build of Ruby %u.%u cannot be read, so stacks show its native frames; use Ruby 3.1 to 3.4",
			version[0], version[1]);
}

struct ruby_file *ruby_file_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct ruby_file), read_file };
	struct ruby_file *file = attachment_get(&binary->attachments, &type, binary);

	return file && file->layout.offsets.major ? file : NULL;
}
