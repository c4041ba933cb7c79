/* SPDX-License-Identifier: MIT */
/* What credentials look like: the names that they are passed under, and the forms of tokens. */
#pragma once

#include "proto/http/exchange.h"

/* Whether a parameter or header of this name, already decoded, holds a credential. */
bool credential_is_name(struct slice name);

/*
 * Whether @text begins with a token of a known form, such as a JWT. @is_cut says that @text may be
 * only its beginning. Reads a bounded number of bytes.
 */
bool credential_is_token(struct slice text, bool is_cut);

/* Whether a path's @segment is a secret, given the three segments @before it, nearest first. */
bool credential_is_segment(struct slice segment, const struct slice before[3]);
