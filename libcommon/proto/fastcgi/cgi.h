/* SPDX-License-Identifier: MIT */
/*
 * Turns the two heads of a FastCGI request into an exchange's fields: the request's parameters, and
 * the header lines of the CGI response (RFC 3875). Text without data is a gap.
 */
#pragma once

#include "proto/http/exchange.h"

#define CGI_NAME_MAX 256

/* The parameters that make up the request line. */
enum cgi_variable {
	CGI_REQUEST_METHOD,
	CGI_REQUEST_URI,
	CGI_SCRIPT_NAME,
	CGI_PATH_INFO,
	CGI_QUERY_STRING,
	CGI_VARIABLES
};

/* All zeroes expects the first parameter. */
struct cgi_params {
	struct buf variables[CGI_VARIABLES];
	struct buf name, value; /* of the parameter that is being read, as far as they are needed */
	u32 left[2];		/* of its name and its value */
	u8 lengths_read;	/* of those two */
	u8 length_bytes_left;	/* of a length in the long form */
	bool has_gap;
};

void cgi_params_read(struct cgi_params *params, struct slice text, struct exchange *exchange,
		     const strings_t *wanted);

/* Sets the method and the URL, and frees what @params holds. */
void cgi_params_finish(struct cgi_params *params, struct exchange *exchange);

/* All zeroes expects the first line. */
struct cgi_head {
	struct buf line;
	bool has_status;
	bool has_location;
	bool is_over;
};

/* Sets the status, once that is known. Ignores the body. */
void cgi_head_read(struct cgi_head *head, struct slice text, struct exchange *exchange,
		   const strings_t *wanted);
