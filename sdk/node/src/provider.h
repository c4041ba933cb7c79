/* SPDX-License-Identifier: MIT-0 */
/* The addon's functions for providers that are defined at run time. */
#pragma once

#include <node_api.h>

void export_providers(napi_env env, napi_value exports);
