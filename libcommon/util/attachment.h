/* SPDX-License-Identifier: MIT */
/*
 * Data that one module keeps on an object of another, such as the unwinding tables of a file or the
 * JavaScript names of a process. It is made on first use and freed with the object, whose own
 * module does not need to know its type.
 */
#pragma once

#include "util/base.h"

/* Its address identifies the attachment. */
struct attachment_type {
	size_t size;
	void (*init)(void *data, void *owner); /* optional; @data starts as zeroes */
	void (*free)(void *data);	       /* optional; frees what @data points to */
};

/* All zeroes is an empty list. */
struct attachments {
	struct attachment *first;
};

/* The data of that type, or NULL if it has not been made. */
void *attachment_find(const struct attachments *list, const struct attachment_type *type);

/* Finds the data of that type, or makes it and passes @owner to init(). NULL if memory runs out. */
void *attachment_get(struct attachments *list, const struct attachment_type *type, void *owner);

void attachments_free(struct attachments *list);
