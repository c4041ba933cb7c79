// SPDX-License-Identifier: MIT
/* Decodes a file's instructions with Capstone, and classifies them by control flow. */
#include "probe/code.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <unistd.h>

#define WINDOW 16384
#define INSTRUCTION_MAX 16

#define TEXT_OF(number) #number
#define SONAME(major) "libcapstone.so." TEXT_OF(major)

struct code {
	const struct binary *binary;
	csh handle;
	cs_insn *decoded;
	u64 start; /* of what is in @bytes */
	size_t len;
	u8 bytes[WINDOW];
};

/* Loading Capstone costs 4 MB and 4 ms, so it is loaded with dlopen() on first use. */
static struct {
	__typeof__(cs_open) *cs_open;
	__typeof__(cs_option) *cs_option;
	__typeof__(cs_malloc) *cs_malloc;
	__typeof__(cs_disasm_iter) *cs_disasm_iter;
	__typeof__(cs_free) *cs_free;
	__typeof__(cs_close) *cs_close;
} capstone;

#ifdef PROBEKIT_STATIC
#define FIND(name) (capstone.name = (name))
#else
#define FIND(name) (capstone.name = find_in_capstone(#name))

static void *find_in_capstone(const char *name)
{
	static void *library;

	library = library ?: dlopen(SONAME(CS_API_MAJOR), RTLD_NOW);
	return library ? dlsym(library, name) : NULL;
}
#endif

static int load_capstone(void)
{
	if (FIND(cs_open) && FIND(cs_option) && FIND(cs_malloc) && FIND(cs_disasm_iter) &&
	    FIND(cs_free) && FIND(cs_close))
		return 0;
	return fail(ENOENT, "cannot load %s, which finds where functions return; install Capstone",
		    SONAME(CS_API_MAJOR));
}

static bool is_arm64(const struct code *code)
{
	return code->binary->header.e_machine == EM_AARCH64;
}

int code_open(const struct binary *binary, struct code **result)
{
	int err = load_capstone();
	struct code *code = err ? NULL : calloc(1, sizeof(*code));

	if (!code)
		return err ?: fail_memory();
	code->binary = binary;
	if (!capstone.cs_open(is_arm64(code) ? CS_ARCH_ARM64 : CS_ARCH_X86,
			      is_arm64(code) ? CS_MODE_ARM : CS_MODE_64, &code->handle) &&
	    !capstone.cs_option(code->handle, CS_OPT_DETAIL, CS_OPT_ON))
		code->decoded = capstone.cs_malloc(code->handle);
	if (!code->decoded) {
		code_close(code);
		return fail(
			ENOTSUP,
			"this Capstone cannot decode %s; install a build with all architectures",
			binary->path);
	}
	*result = code;
	return 0;
}

void code_close(struct code *code)
{
	if (code && code->decoded)
		capstone.cs_free(code->decoded, 1);
	if (code && code->handle)
		capstone.cs_close(&code->handle);
	free(code);
}

static bool is_in_group(const cs_insn *decoded, u8 group)
{
	return memchr(decoded->detail->groups, group, decoded->detail->groups_count);
}

static void classify_x86(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_x86_op *operand = &decoded->detail->x86.operands[0];
	unsigned int id = decoded->id;

	if (id == X86_INS_RET)
		instruction->kind = INSTRUCTION_RETURN;
	else if (id == X86_INS_INT3 || id == X86_INS_UD2 || id == X86_INS_HLT)
		instruction->kind = INSTRUCTION_STOP;
	else if (id == X86_INS_CALL)
		instruction->kind = INSTRUCTION_CALL;
	else if (is_in_group(decoded, CS_GRP_JUMP))
		instruction->kind = id == X86_INS_JMP ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
	for (u8 i = 0; i < decoded->detail->x86.op_count; i++, operand++) {
		if (operand->type == X86_OP_IMM && instruction->kind != INSTRUCTION_PLAIN &&
		    instruction->kind < INSTRUCTION_RETURN)
			instruction->target = operand->imm;
		else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			instruction->slot = instruction->next + operand->mem.disp;
	}
}

static void classify_arm64(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_arm64 *detail = &decoded->detail->arm64;
	bool is_always = detail->cc == ARM64_CC_INVALID || detail->cc >= ARM64_CC_AL;
	unsigned int id = decoded->id;

	if (id == ARM64_INS_RET)
		instruction->kind = INSTRUCTION_RETURN;
	else if (id == ARM64_INS_BRK)
		instruction->kind = INSTRUCTION_STOP;
	else if (id == ARM64_INS_BL || id == ARM64_INS_BLR)
		instruction->kind = INSTRUCTION_CALL;
	else if (id == ARM64_INS_BR || (id == ARM64_INS_B && is_always))
		instruction->kind = INSTRUCTION_JUMP;
	else if (is_in_group(decoded, CS_GRP_JUMP))
		instruction->kind = INSTRUCTION_BRANCH;
	if (instruction->kind != INSTRUCTION_PLAIN && instruction->kind < INSTRUCTION_RETURN &&
	    detail->op_count && detail->operands[detail->op_count - 1].type == ARM64_OP_IMM)
		instruction->target = detail->operands[detail->op_count - 1].imm;
}

static bool fill_window(struct code *code, u64 address)
{
	ssize_t len;
	u64 offset;

	if (!binary_offset(code->binary, address, PF_X, &offset))
		return false;
	if (address >= code->start && address - code->start + INSTRUCTION_MAX <= code->len)
		return true;
	len = pread(code->binary->fd, code->bytes, WINDOW, (off_t)offset);
	code->start = address;
	code->len = max(len, 0);
	return code->len;
}

bool code_decode(struct code *code, u64 address, struct instruction *instruction)
{
	const uint8_t *bytes;
	uint64_t next = address;
	size_t left;

	if (!fill_window(code, address))
		return false;
	bytes = code->bytes + (address - code->start);
	left = code->len - (address - code->start);
	*instruction = (struct instruction){
		.address = address, .next = address + 4, .mnemonic = "", .operands = ""
	};
	/* arm64 instructions all have 4 bytes, so an unknown one can be stepped over. */
	if (!capstone.cs_disasm_iter(code->handle, &bytes, &left, &next, code->decoded))
		return is_arm64(code) && left >= 4;
	instruction->next = next;
	instruction->mnemonic = code->decoded->mnemonic;
	instruction->operands = code->decoded->op_str;
	(is_arm64(code) ? classify_arm64 : classify_x86)(code->decoded, instruction);
	return true;
}
