// SPDX-License-Identifier: MIT
/* Searches the paths from an instruction for one that returns, and tracks rsp and rbp along it. */
#include "stack/epilogue.h"

#include "probe/code.h"

#define INSTRUCTIONS_MAX 4096 /* decoded in one search */
#define PATHS_MAX 64
#define CACHED_MAX 8192
#define CALL_ALIGNMENT 16

/* An address, relative to the value that a register has where the search starts. */
struct relative {
	enum {
		FROM_UNKNOWN,
		FROM_SP,
		FROM_FP,
	} base;
	u64 offset;
};

struct path {
	u64 address;
	struct relative sp, fp;
	struct relative saved_fp;   /* where rbp was last popped from */
	struct relative sp_at_call; /* at the first call */
};

struct search {
	struct code *code;
	struct map seen; /* addresses */
	struct path paths[PATHS_MAX];
	size_t count;
};

static void pop(struct path *path, bool is_fp)
{
	if (is_fp) {
		path->saved_fp = path->sp;
		path->fp.base = FROM_UNKNOWN;
	}
	path->sp.offset += sizeof(u64);
}

/* The constant of an operand such as "[rbp - 0x28]", from its sign on. */
static u64 displacement(const char *text)
{
	u64 value = strtoull(text + strlen("- "), NULL, 0);

	return *text == '-' ? -value : value;
}

static void write_sp(struct path *path, const char *mnemonic, const char *source)
{
	char *end;
	u64 constant = strtoull(source, &end, 0);

	if (streq(mnemonic, "add") && !*end) {
		path->sp.offset += constant;
	} else if (streq(mnemonic, "sub") && !*end) {
		path->sp.offset -= constant;
	} else if (streq(mnemonic, "mov") && streq(source, "rbp")) {
		path->sp = path->fp;
	} else if (streq(mnemonic, "lea") && starts_with(source, "[rbp - ")) {
		path->sp = path->fp;
		path->sp.offset += displacement(source + strlen("[rbp "));
	} else if (!streq(mnemonic, "cmp")) {
		path->sp.base = FROM_UNKNOWN;
	}
}

static void execute(struct path *path, const char *mnemonic, const char *operands)
{
	if (starts_with(mnemonic, "push")) {
		path->sp.offset -= sizeof(u64);
	} else if (streq(mnemonic, "pop") || streq(mnemonic, "popfq")) {
		pop(path, streq(operands, "rbp"));
	} else if (streq(mnemonic, "leave")) {
		path->sp = path->fp;
		pop(path, true);
	} else if (starts_with(operands, "rsp, ")) {
		write_sp(path, mnemonic, operands + strlen("rsp, "));
	} else if (streq(mnemonic, "mov") && streq(operands, "rbp, rsp")) {
		path->fp = path->sp;
	} else if (starts_with(operands, "rbp, ") || starts_with(operands, "ebp, ")) {
		path->fp.base = FROM_UNKNOWN;
	}
}

/*
 * After a call that never returns comes another function, whose return is not ours. The stack is
 * aligned at a call and is not at a return, which tells the two apart.
 */
static bool is_own_return(const struct path *path)
{
	if (path->sp.base != FROM_SP)
		return path->sp.base == FROM_FP;
	return (s64)path->sp.offset >= 0 &&
	       (path->sp_at_call.base != FROM_SP ||
		(path->sp.offset - path->sp_at_call.offset) % CALL_ALIGNMENT == sizeof(u64));
}

/* Follows one path, and leaves its branches for later. True if it returns. */
static bool follow(struct search *search, struct path *path)
{
	struct instruction at;

	while (search->seen.len < INSTRUCTIONS_MAX &&
	       !map_find(&search->seen, &path->address, sizeof(u64)) &&
	       map_add(&search->seen, &path->address, sizeof(u64), 0) &&
	       code_decode(search->code, path->address, &at) && at.kind != INSTRUCTION_STOP) {
		/* A jump through the global offset table is a tail call. */
		if (at.kind == INSTRUCTION_RETURN || (at.kind == INSTRUCTION_JUMP && at.slot))
			return is_own_return(path);
		if (at.kind == INSTRUCTION_BRANCH && search->count < PATHS_MAX) {
			search->paths[search->count] = *path;
			search->paths[search->count++].address = at.target;
		}
		if (at.kind == INSTRUCTION_CALL && path->sp_at_call.base == FROM_UNKNOWN)
			path->sp_at_call = path->sp;
		execute(path, at.mnemonic, at.operands);
		path->address = at.kind == INSTRUCTION_JUMP ? at.target : at.next;
	}
	return false;
}

/* The state at the return. Its stack pointer is unknown if no return was found. */
static struct path find_return(const struct binary *binary, u64 address, bool is_after_call)
{
	struct search search = { .count = 1 };
	struct path path = {};
	bool is_found = false;

	search.paths[0] = (struct path){ address, { FROM_SP }, { FROM_FP } };
	search.paths[0].sp_at_call.base = is_after_call ? FROM_SP : FROM_UNKNOWN;
	if (code_open(binary, &search.code))
		return path;
	while (!is_found && search.count) {
		path = search.paths[--search.count];
		is_found = follow(&search, &path);
	}
	code_close(search.code);
	map_free(&search.seen);
	return is_found ? path : (struct path){};
}

static void free_cache(void *cache)
{
	map_free(cache);
}

static const struct path *cached_return(struct binary *binary, u64 address, bool is_after_call)
{
	static const struct attachment_type type = { sizeof(struct map), .free = free_cache };
	struct map *cache = attachment_get(&binary->attachments, &type, binary);
	const u64 key[] = { address, is_after_call };
	struct path *path = cache ? map_find(cache, key, sizeof(key)) : NULL;

	if (path || !cache)
		return path;
	if (cache->len == CACHED_MAX)
		map_remove(cache, map_oldest(cache));
	path = map_add(cache, key, sizeof(key), sizeof(*path));
	if (path)
		*path = find_return(binary, address, is_after_call);
	return path;
}

static bool resolve(const struct cursor *cursor, struct relative relative, u64 *address)
{
	int base = relative.base == FROM_SP ? DWARF_SP : DWARF_FP;

	*address = cursor->registers[base] + relative.offset;
	return relative.base != FROM_UNKNOWN && (cursor->known >> base & 1);
}

bool step_by_epilogue(struct cursor *cursor, struct binary *binary, u64 address)
{
	const struct path *path = !HAS_LINK_REGISTER && binary_is_native(binary) ?
					  cached_return(binary, address, !cursor->is_exact) :
					  NULL;
	struct cursor caller = { .sample = cursor->sample, .known = 1ULL << DWARF_SP };
	u64 return_at, saved_at;

	if (!path || !resolve(cursor, path->sp, &return_at) ||
	    !cursor_read(cursor, return_at, &caller.ip))
		return false;
	caller.registers[DWARF_SP] = return_at + sizeof(u64);
	caller.registers[DWARF_FP] = cursor->registers[DWARF_FP];
	/* A slot below the stack pointer is one that the function has yet to push rbp to. */
	if (!resolve(cursor, path->saved_fp, &saved_at) || saved_at < cursor->registers[DWARF_SP])
		caller.known |= cursor->known & 1ULL << DWARF_FP;
	else if (cursor_read(cursor, saved_at, &caller.registers[DWARF_FP]))
		caller.known |= 1ULL << DWARF_FP;
	*cursor = caller;
	return true;
}
