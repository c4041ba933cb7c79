/* SPDX-License-Identifier: MIT-0 */
/* The addon's functions for the probes that Node had until version 18. */
#pragma once

#include <node_api.h>

void export_node_probes(napi_env env, napi_value exports);
