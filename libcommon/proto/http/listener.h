/* SPDX-License-Identifier: MIT */
/* Where the parsers of HTTP/1 and HTTP/2 send what they find. */
#pragma once

#include "net/protocol.h"
#include "proto/http/exchange.h"

/* Shared by the parsers of a run. @owner is what open() was given. */
struct listener {
	/* A request's head is whole. May be NULL. */
	void (*begun)(struct listener *listener, void *owner, const struct exchange *exchange);
	/* The exchange is over, well or badly. It is freed afterwards. */
	void (*ended)(struct listener *listener, void *owner, const struct exchange *exchange);
	strings_t headers; /* the names of those to keep */
	u64 unpaired;	   /* requests and responses that went into no exchange */
	u64 breaks;	   /* times that a gap or bad framing made a parser lose its place */
	u64 cut_blocks;	   /* of HTTP/2 header fields, that could not be read to their end */
};
