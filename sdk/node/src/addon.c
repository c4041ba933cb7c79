// SPDX-License-Identifier: MIT-0
/*
 * The entry point of the addon, which is private to the package. The package's JavaScript checks
 * and converts all arguments, so the addon never runs the application's code. A function that
 * fails returns NULL, which JavaScript sees as undefined.
 */
#include "node_probes.h"
#include "provider.h"
#include "span.h"

NAPI_MODULE_INIT()
{
	export_providers(env, exports);
	export_spans(env, exports);
	export_node_probes(env, exports);
	return exports;
}
