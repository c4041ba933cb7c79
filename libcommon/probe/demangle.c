// SPDX-License-Identifier: MIT
#include "probe/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

static char text[DEMANGLED_MAX];
static size_t text_len;
static jmp_buf too_long;

/* A short name can stand for an exponentially long one, so this is also the way out. */
static void append(const char *piece, size_t len, void *unused __maybe_unused)
{
	if (len >= sizeof(text) - text_len)
		longjmp(too_long, 1);
	memcpy(text + text_len, piece, len);
	text_len += len;
	text[text_len] = '\0';
}

const char *demangle(const char *name, bool with_parameters)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) >= DEMANGLED_MAX)
		return name;
	if (setjmp(too_long))
		return name;
	/* Rust first: its older names are also valid C++ ones. */
	text_len = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, NULL) && text_len)
		return text;
	text_len = 0;
	if (cplus_demangle_v3_callback(
		    name, with_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS, append, NULL) &&
	    text_len)
		return text;
	return name;
}
