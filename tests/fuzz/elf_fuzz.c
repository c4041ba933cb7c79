// SPDX-License-Identifier: MIT
/* A whole file: its notes, symbols, imports, code, lines and frames. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "probe/demangle.h"
#include "probe/exits.h"
#include "probe/function.h"
#include "probe/golang.h"
#include "probe/imports.h"
#include "probe/inlined.h"
#include "probe/known.h"
#include "probe/symbols.h"
#include "stack/epilogue.h"
#include "stack/native.h"

static int visit(const struct symbol *symbol, void *last)
{
	assert(strlen(demangle(symbol->name, true)) < DEMANGLED_MAX ||
	       strlen(symbol->name) >= DEMANGLED_MAX);
	if (symbol->is_function)
		*(struct symbol *)last = *symbol;
	return 0;
}

static void read_frame(struct binary *binary, struct frames *frames, u64 address)
{
	static struct sample sample;
	struct cursor cursor;

	assert(native_code(frames, binary, address)->inlined_count <= INLINE_DEPTH_MAX);
	free(native_cfi(binary, address));
	cursor_init(&cursor, &sample);
	assert(!step_by_epilogue(&cursor, binary, address)); /* the sample has no stack */
}

static void find_exits(const struct binary *binary, const struct symbol *function)
{
	struct flow *flow = flow_read(binary, function->address, function->size);
	struct cheap_exits exits;

	if (!flow)
		return;
	exits_find_deferred(binary, flow, &(struct deferred_exit){});
	flow_for_each(step, flow) {
		if (step->kind == INSTRUCTION_RETURN &&
		    exits_find_branches(flow, step->address, 1, &exits) && exits.len)
			exits_find_first_argument(flow, exits.items[0].address);
	}
	free(flow);
}

static void read_all(struct binary *binary)
{
	struct function_edges edges;
	struct operands operands;
	struct symbol last = {};
	struct frames frames = {};
	addresses_t calls = {};

	usdt_load(binary);
	vec_for_each(usdt, &binary->usdts) {
		usdt_operands(usdt, &operands);
		usdt_function(usdt);
		usdt_nop(usdt);
		known_probe(usdt);
		assert(usdt_find(binary, usdt->provider, usdt->name));
	}
	symbols_each(binary, visit, &last);
	symbols_each_once(binary, visit, &last);
	inlined_calls_each(binary, visit, &(struct symbol){});
	is_node_addon(binary);
	go_version(binary);
	go_stack_check(binary, last.address);
	binary_dynamic_string(binary, DT_NEEDED, 0);
	import_calls_find(binary, "clock_gettime", 2, &calls);
	vec_free(&calls);
	function_find_edges(binary, last.address, last.size, &edges);
	assert(edges.returns.len <= FUNCTION_RETURNS_MAX);
	vec_free(&edges.returns);
	find_exits(binary, &last);
	read_frame(binary, &frames, last.address + last.size / 2);
	frames_free(&frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	struct binary *binary;

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	if (!binary_from_fd(fd, "/nonexistent/input", NULL, &binary)) {
		read_all(binary);
		binary_free(binary);
	}
	return 0;
}
