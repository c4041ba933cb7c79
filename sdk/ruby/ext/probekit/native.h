/* SPDX-License-Identifier: MIT-0 */
/* The C methods of the classes in lib/. The Ruby code checks names and types first. */
#ifndef PROBEKIT_RUBY_NATIVE_H
#define PROBEKIT_RUBY_NATIVE_H

#include <ruby.h>

void define_providers(VALUE probekit);
void define_timing(VALUE probekit);

#endif
