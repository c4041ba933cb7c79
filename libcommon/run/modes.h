/* SPDX-License-Identifier: MIT */
/* The rules among --hist, --top, --stack and the shared options, for httpsnoop and dbsnoop. */
#pragma once

#include "traffic/traffic.h"

/* Fails on options that contradict each other, and sets those that others imply. */
int modes_settle(struct traffic_settings *settings, const struct traffic_type *type);
