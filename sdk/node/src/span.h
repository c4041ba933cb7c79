/* SPDX-License-Identifier: MIT-0 */
/* The addon's functions for spans. */
#pragma once

#include <node_api.h>

void export_spans(napi_env env, napi_value exports);
