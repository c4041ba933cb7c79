/* SPDX-License-Identifier: MIT */
/* Reads the packed samples of bpf/stack/sample.h. */
#pragma once

#include "bpf/stack/sample.h"

/* The sample in @record, unpacked if need be. It is valid until the next call. */
const struct sample *sample_of(const struct record *record);
