/* SPDX-License-Identifier: MIT-0 */
/* The C halves of the classes in lib/, which check names and types before they call these. */
#ifndef PROBEKIT_RUBY_NATIVE_H
#define PROBEKIT_RUBY_NATIVE_H

#include <ruby.h>

void define_providers(VALUE probekit);
void define_timing(VALUE probekit);

#endif
