// SPDX-License-Identifier: MIT-0
/* The entry point of the extension, which Ruby calls on `require 'probekit/native'`. */
#include "native.h"

RUBY_FUNC_EXPORTED void Init_native(void);

void Init_native(void)
{
	VALUE probekit = rb_define_module("Probekit");

	define_providers(probekit);
	define_timing(probekit);
}
