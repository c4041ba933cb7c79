/* SPDX-License-Identifier: MIT */
/* The last stage: filters requests, prints them, and counts them by route. */
#pragma once

#include "settings.h"
#include "trace/consumer.h"

/* Checks the settings. @sink then takes requests, connections and pauses. */
int requests_add(struct session *session, const struct settings *settings, struct sink *sink);
