/* SPDX-License-Identifier: MIT */
/* The last stage: filters requests, prints them, and counts them by route. */
#pragma once

#include "merge.h"
#include "net/backlog.h"
#include "settings.h"
#include "trace/consumer.h"

/* Checks the settings. @sink then takes requests, connections and pauses. */
int requests_add(struct session *session, const struct settings *settings, struct sink *sink);

/* Says where the stage behind @sink finds the requests that are open. @backlog may be NULL. */
void requests_watch(struct sink sink, struct merge *merge, const struct backlog *backlog);
