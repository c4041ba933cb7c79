// SPDX-License-Identifier: MIT
/* Demangles names with libiberty, within a limit on the result's length. */
#include "probe/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

struct output {
	char *text; /* DEMANGLED_MAX bytes */
	size_t len;
	jmp_buf too_long;
};

/* A short name can expand exponentially, and longjmp() is the only way to stop the demangler. */
static void append(const char *piece, size_t len, void *data)
{
	struct output *out = data;

	if (len >= DEMANGLED_MAX - out->len)
		longjmp(out->too_long, 1);
	memcpy(out->text + out->len, piece, len);
	out->len += len;
	out->text[out->len] = '\0';
}

const char *demangle(const char *name, bool with_parameters)
{
	static char text[DEMANGLED_MAX];
	struct output out = { text };

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) >= DEMANGLED_MAX)
		return name;
	if (setjmp(out.too_long))
		return name;
	/* Rust first: its older names are also valid C++ ones. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, &out) && out.len)
		return text;
	out.len = 0;
	if (cplus_demangle_v3_callback(
		    name, with_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS, append, &out) &&
	    out.len)
		return text;
	return name;
}
