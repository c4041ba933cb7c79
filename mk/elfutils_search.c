// SPDX-License-Identifier: MIT
/*
 * The static libraries of elfutils 0.192 (Debian 13) call these wrappers of <search.h> and do not
 * define them. Its tree starts with the root; the lock that may follow is used by nothing else, and
 * only one thread of a tool reads ELF files.
 */
#include <search.h>
#include <stddef.h>

typedef int (*compare_fn)(const void *, const void *);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, compare_fn compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, compare_fn compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, compare_fn compare)
{
	return tdelete(key, root, compare);
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = NULL;
}
