// SPDX-License-Identifier: MIT
/*
 * A Method points to its body (ConstMethod), which is followed by the bytecodes and the line table.
 * Names are Symbols in the class's constant pool. None of these move, but all are freed when the
 * class is unloaded, so a cached name is trusted only briefly.
 */
#include "runtime/jvm/method.h"

#include "util/clock.h"

#define METHODS_CACHED 2048
#define CACHE_LIFETIME (NS_PER_SEC / 2)
#define LINE_ENTRIES_MAX 16384
#define BODY_HAS_LINES 1
#define LINE_ENTRY_IS_LONG 0xff
#define LINE_DELTA_BITS 3
#define TEXT_SIZE (FRAME_NAME_MAX + 2) /* so that frame_get_at() sees when it is too long */

struct cached_method {
	const struct frame *frame;
	u64 time;
};

/* Reads a Symbol, cut to fit TEXT_SIZE. False unless it is plausible. */
static bool read_symbol(struct jvm *jvm, u64 symbol, char *text)
{
	size_t length = min(jvm_get(jvm, symbol, jvm->layout.symbol_length), TEXT_SIZE - 1);

	text[length] = '\0';
	return symbol && length &&
	       jvm_read(jvm, symbol + jvm->layout.symbol_text.offset, text, length) &&
	       strlen(text) == length;
}

static bool read_pool_symbol(struct jvm *jvm, u64 pool, u16 index, char *text)
{
	u64 slot = pool + jvm->layout.pool.offset + index * sizeof(u64);

	return index && read_symbol(jvm, jvm_number(jvm, slot, sizeof(u64)), text);
}

static u32 next_signed(struct jvm *jvm, u64 *address)
{
	u32 number = jvm_next_number(jvm, address);

	return number >> 1 ^ -(number & 1);
}

/* Each entry adds to the bytecode index and to the line. They need not be in order. */
static u32 find_line(struct jvm *jvm, u64 table, u32 wanted)
{
	u32 index = 0, line = 0, best_index = 0, best_line = 0;

	for (int i = 0; i < LINE_ENTRIES_MAX; i++) {
		u8 byte = jvm_number(jvm, table++, 1);

		if (!byte)
			return best_line;
		if (byte == LINE_ENTRY_IS_LONG) {
			index += next_signed(jvm, &table);
			line += next_signed(jvm, &table);
		} else {
			index += byte >> LINE_DELTA_BITS;
			line += byte % (1 << LINE_DELTA_BITS);
		}
		if (index == wanted)
			return line;
		if (index < wanted && index >= best_index) {
			best_index = index;
			best_line = line;
		}
	}
	return 0;
}

/* Gives java.util.Map for java/util/Map. A hidden class loses its address, which varies by run. */
static char *tidy_class_name(char *name)
{
	char *end = strstr(name, "+0x") ?: name + strlen(name);

	for (char *at = name; at < end; at++) {
		if (*at == '/')
			*at = '.';
	}
	return end;
}

static u64 bytecodes_of(struct jvm *jvm, u64 method)
{
	return jvm_get(jvm, method, jvm->layout.method_body) + jvm->layout.body.offset;
}

bool jvm_method_has_bytecode(struct jvm *jvm, u64 method, u64 bytecode)
{
	u64 body = jvm_get(jvm, method, jvm->layout.method_body);

	return bytecode - bytecodes_of(jvm, method) <
	       jvm_get(jvm, body, jvm->layout.body_code_size);
}

const struct frame *jvm_method_at(struct jvm *jvm, u64 method, u32 index)
{
	const struct jvm_layout *layout = &jvm->layout;
	u64 body = jvm_get(jvm, method, layout->method_body);
	u64 pool = jvm_get(jvm, body, layout->body_pool);
	u64 class = jvm_get(jvm, pool, layout->pool_class);
	u64 size = jvm_get(jvm, body, layout->body_code_size);
	u16 source = layout->pool_source.size ? jvm_get(jvm, pool, layout->pool_source) :
						jvm_get(jvm, class, layout->class_source);
	char function[2 * TEXT_SIZE], file[TEXT_SIZE], *end;
	u32 line = 0;

	if (!class || !read_symbol(jvm, jvm_get(jvm, class, layout->class_name), function))
		return NULL;
	end = tidy_class_name(function);
	*end++ = '.';
	if (!read_pool_symbol(jvm, pool, jvm_get(jvm, body, layout->body_name), end))
		return NULL;
	if (!read_pool_symbol(jvm, pool, source, file))
		*file = '\0';
	if (index < size && (jvm_get(jvm, body, layout->body_flags) & BODY_HAS_LINES))
		line = find_line(jvm, bytecodes_of(jvm, method) + size, index);
	return frame_get_at(jvm->frames, FRAME_JAVA, function, file, line);
}

const struct frame *jvm_method_running(struct jvm *jvm, u64 method, u64 bytecode)
{
	const u64 key[] = { method, bytecode };
	struct cached_method *cached = map_find(&jvm->methods, key, sizeof(key));
	const struct frame *frame;

	if (cached && jvm->time - cached->time < CACHE_LIFETIME)
		return cached->frame;
	frame = jvm_method_at(jvm, method,
			      min(bytecode - bytecodes_of(jvm, method), JVM_NO_BYTECODE));
	if (!frame)
		return cached && jvm->is_gone ? cached->frame : NULL;
	if (cached || jvm->methods.len == METHODS_CACHED)
		map_remove(&jvm->methods, cached ?: map_oldest(&jvm->methods));
	cached = map_add(&jvm->methods, key, sizeof(key), sizeof(*cached));
	if (cached)
		*cached = (struct cached_method){ frame, jvm->time };
	return frame;
}
