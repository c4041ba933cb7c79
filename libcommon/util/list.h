/* SPDX-License-Identifier: MIT */
/* A circular, doubly linked list whose links are members of its items. It allocates nothing. */
#pragma once

#include "util/base.h"

/* The head of a list, or an item's link. After list_init() it is empty, or in no list. */
struct list {
	struct list *prev, *next;
};

static inline void list_init(struct list *list)
{
	list->prev = list->next = list;
}

static inline bool list_is_empty(const struct list *list)
{
	return list->next == list;
}

/* Takes @link out of its list, if it is in one. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

/* Moves @link to the end of @list. */
static inline void list_append(struct list *list, struct list *link)
{
	list_remove(link);
	*link = (struct list){ list->prev, list };
	list->prev->next = link;
	list->prev = link;
}

/* The item whose @member is @link. */
#define list_item(link, type, member) ((type *)((char *)(link)-offsetof(type, member)))
