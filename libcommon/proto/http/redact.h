/* SPDX-License-Identifier: MIT */
/* Finds the credentials in URLs and headers, and replaces them with "*". All in linear time. */
#pragma once

#include "proto/http/exchange.h"

/* Text beyond this many bytes is not examined, and so counts as secret. */
#define REDACT_TEXT_MAX HTTP_URL_MAX

enum redaction {
	REDACT_SECRETS, /* the default: what looks like a credential */
	REDACT_VALUES,	/* --redact: that, and the value of every parameter */
	REDACT_NOTHING, /* --reveal */
};

/*
 * Sets a flag for each byte of @text that belongs to a credential: a password before "@", the value
 * of a parameter with a name like "token", or a token of a known form. URLs that are nested in
 * @text, percent-encoded or not, are searched too. @is_cut says that the end of @text is missing.
 */
void redact_find(struct slice text, bool is_cut, bool is_secret[REDACT_TEXT_MAX]);

/*
 * Appends @text with a "*" for each hidden part. @header is the name of the header whose value
 * it is, or NULL for a URL. Headers such as Authorization and Cookie are hidden whole.
 */
void redact(struct buf *out, const char *header, struct slice text, bool is_cut,
	    enum redaction redaction);
