/* SPDX-License-Identifier: MIT */
/* The last stage: what the shared reporter needs to know about HTTP. */
#pragma once

#include "settings.h"
#include "traffic/reporter.h"

extern const struct traffic_type request_traffic;

/* Checks the settings, and makes the @reporter. @sink takes requests, connections and pauses. */
int requests_add(struct session *session, const struct settings *settings, struct sink *sink,
		 struct reporter **reporter);
