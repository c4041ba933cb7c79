// SPDX-License-Identifier: MIT
/* Stores an object's attachments. They are few, so a linked list will do. */
#include "util/attachment.h"

#include <stdlib.h>

struct attachment {
	struct attachment *next;
	const struct attachment_type *type;
	max_align_t data[];
};

void *attachment_find(const struct attachments *list, const struct attachment_type *type)
{
	struct attachment *attachment = list->first;

	while (attachment && attachment->type != type)
		attachment = attachment->next;
	return attachment ? attachment->data : NULL;
}

void *attachment_get(struct attachments *list, const struct attachment_type *type, void *owner)
{
	void *data = attachment_find(list, type);
	struct attachment *attachment;

	if (data)
		return data;
	attachment = calloc(1, sizeof(*attachment) + type->size);
	if (!attachment)
		return NULL;
	*attachment = (struct attachment){ list->first, type };
	list->first = attachment;
	if (type->init)
		type->init(attachment->data, owner);
	return attachment->data;
}

void attachments_free(struct attachments *list)
{
	for (struct attachment *attachment; (attachment = list->first); free(attachment)) {
		list->first = attachment->next;
		if (attachment->type->free)
			attachment->type->free(attachment->data);
	}
}
