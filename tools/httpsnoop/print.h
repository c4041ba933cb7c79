/* SPDX-License-Identifier: MIT */
/* Single events as rows of text or JSON, as request_settings asks for them. */
#pragma once

#include "timeline.h"

int print_configure(void);

/* @gc is absent without -g. */
void print_request(const struct channel *channel, const struct exchange *exchange,
		   struct value route, struct value gc);
void print_start(const struct moment *moment, struct value route);
void print_connection(const struct moment *moment);
void print_pause(const struct pause *pause);

/* The same request for --timeline. */
void print_slice(const struct channel *channel, const struct exchange *exchange, struct value route,
		 u64 latency);

void print_free(void);

struct value value_method(const struct exchange *exchange);
