/* SPDX-License-Identifier: MIT */
/* Single events as rows of text or JSON. */
#pragma once

#include "net/accept.h"
#include "report/row.h"
#include "runtime/gc.h"
#include "settings.h"
#include "traffic/exchanges.h"
#include "traffic/reporter.h"

#define HEADERS_MAX 16

struct printer {
	const struct settings *settings;
	struct row_type row;		      /* of a request; in text, of every event */
	struct buf redacted[HEADERS_MAX + 1]; /* each header, and then the URL */
	char peer[PEER_CELL_SIZE];	      /* shortened for its column */
};

int printer_init(struct printer *printer, const struct settings *settings);
void printer_free(struct printer *printer);

void print_request(struct printer *printer, const struct traffic_row *row);
void print_start(struct printer *printer, const struct exchange *exchange, struct value route);
void print_open(struct printer *printer, const struct traffic_row *row);
void print_connection(struct printer *printer, const struct connection *connection);
void print_pause(struct printer *printer, const struct pause *pause);

/* The request as a slice of the --timeline file. */
void print_slice(struct printer *printer, const struct traffic_row *row);
