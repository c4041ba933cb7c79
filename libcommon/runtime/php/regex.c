// SPDX-License-Identifier: MIT
/* Each expression is one function, with a frame whose size is in the nearest prologue before it. */
#include "runtime/php/regex.h"

#include "process/memory.h"
#include "stack/native.h"

#define CODE_BYTES_MAX (256 << 10)
#define PAGE 4096ULL
#define SUB_SIZE_MAX 6 /* after the prologue's last byte: 83 ec and a byte, or 81 ec and four */

/* push rbx, r15, r14, r13 and rbp; mov %rdi, %rbx; and the first byte of sub $SIZE, %rsp */
static const u8 prologue[] = { 0x53, 0x41, 0x57, 0x41, 0x56, 0x41,
			       0x55, 0x55, 0x48, 0x89, 0xfb, 0x48 };

/* DWARF's numbers for those registers, from the lowest address up. */
static const u8 saved_registers[] = { 6, 13, 14, 15, 3 };

/* The size of the local variables of the code at @address, or 0. */
static u32 locals_size(const struct memory *memory, u64 address)
{
	u8 bytes[PAGE + sizeof(prologue) + SUB_SIZE_MAX];
	const size_t needed = sizeof(bytes) - PAGE;

	for (u64 page = address & -PAGE; address - page < CODE_BYTES_MAX; page -= PAGE) {
		size_t len = min(address - page, sizeof(bytes));

		if (!memory_read(memory, page, bytes, len))
			break;
		for (; len >= needed; len--) {
			const u8 *sub = bytes + len - SUB_SIZE_MAX;
			u32 size;

			if (memcmp(sub - sizeof(prologue), prologue, sizeof(prologue)) != 0)
				continue;
			memcpy(&size, sub + 2, sizeof(size));
			return sub[0] == 0x83 ? sub[2] : size;
		}
	}
	return 0;
}

static bool is_return_address(struct process *process, const struct cursor *cursor, u64 address)
{
	const struct region *region =
		process_region(process, address, cursor->sample->record.origin.time);

	return region && region->binary &&
	       native_return_kind(
		       region->binary,
		       native_address(region->binary, address - region->start + region->offset)) ==
		       RETURN_FROM_CALL;
}

static bool pop_frame(struct process *process, struct cursor *cursor, u64 at)
{
	struct cursor caller = *cursor;

	array_for_each(number, saved_registers) {
		if (!cursor_read(cursor, at, &caller.registers[*number]))
			return false;
		caller.known |= 1ULL << *number;
		at += sizeof(u64);
	}
	if (!cursor_read(cursor, at, &caller.ip) || !is_return_address(process, cursor, caller.ip))
		return false;
	caller.registers[DWARF_SP] = at + sizeof(u64);
	caller.is_exact = false;
	*cursor = caller;
	return true;
}

bool php_step_out_of_regex(struct process *process, struct cursor *cursor)
{
	u32 size =
		HAS_LINK_REGISTER ? 0 : locals_size(&(struct memory){ process->pid }, cursor->ip);
	u64 end = cursor->registers[DWARF_SP] + size;

	/* Its subroutines have their return address on the stack as they begin and end. */
	return size &&
	       (pop_frame(process, cursor, end) || pop_frame(process, cursor, end + sizeof(u64)));
}
