/* SPDX-License-Identifier: MIT-0 */
/*
 * Direct mode: a process counts its own spans into a table (see table.h), so no probe traps.
 *
 * spanlat --direct attaches to two probe sites that are never executed. That makes the kernel raise
 * the spans' semaphore and direct mode's own, and lower both again however spanlat ends.
 *
 * A table is never unmapped: a library cannot tell being unloaded from an exit during which other
 * threads go on, and spanlat may not have read the counts yet. So all files of a process share one
 * table. They have no symbol in common, and find it at an address that each computes, its *home*.
 * If something else is there, each load of a file makes a table of its own.
 */
#ifndef PROBEKIT_INTERNAL_DIRECT_H
#define PROBEKIT_INTERNAL_DIRECT_H

#include "timing.h"

/* Both probes of a span share this semaphore, so an untraced span costs one test. */
#define PK_I_SPANS PK_I_SEMAPHORE(probekit, span)

#if PK_I_ACTIVE

#include <errno.h>

#include "table.h"

#define PK_I_DIRECT PK_I_SEMAPHORE(probekit, direct)

#define PK_I_DEFINE_ANCHOR                                          \
	PK_I_DEFINE(PK_I_DIRECT, PK_I_DIRECT, ".probes", "aw", "8", \
		    PK_I_KEEP("pk_probes_page") ".zero 16\n")

#ifdef __x86_64__
#define PK_I_JUMP "jmp 779f\n"
#define PK_I_SYS_FUTEX 202
#else
#define PK_I_JUMP "b 779f\n"
#define PK_I_SYS_FUTEX 98
#endif

extern void *pk_i_mmap(void *, size_t, int, int, int, long) __asm__("mmap");
extern int pk_i_munmap(void *, size_t) __asm__("munmap");
extern int pk_i_sched_getcpu(void) __asm__("sched_getcpu");
extern unsigned long pk_i_getauxval(unsigned long) __asm__("getauxval");
extern long pk_i_syscall(long, ...) __asm__("syscall");

static inline struct pk_i_anchor *pk_i_anchor_here(void)
{
	struct pk_i_anchor *anchor;

	__asm__(PK_I_DEFINE_SEMAPHORE(PK_I_SPANS) PK_I_DEFINE_ANCHOR PK_I_ADDRESS_OF(PK_I_DIRECT)
		: "=r"(anchor));
	return anchor;
}

/*
 * Whether a tracer is attached to the span probes themselves. A semaphore counts attached sites,
 * and direct mode adds one to each of these two, so any difference is due to another tracer.
 */
static inline int pk_i_has_probes_armed(void)
{
	return *PK_I_SEMAPHORE_AT(PK_I_SPANS) != pk_i_anchor_here()->semaphore;
}

/* A sixteenth below the main stack: as random as that is, and far from what is usually mapped. */
static inline void *pk_i_home(void)
{
	const unsigned long at_random = 25, stack = pk_i_getauxval(at_random);
	const unsigned long address = (stack - stack / 16) >> 16 << 16;
	void *home;

	__builtin_memcpy(&home, &address, sizeof(home));
	return home;
}

/* The memory may be unreadable, so a futex call that wakes and moves nobody compares it first. */
static inline int pk_i_is_signed(struct pk_i_table *table)
{
	const long compare_and_requeue = 132, nobody = 0, expected = PK_I_SIGNATURE;

	return !pk_i_syscall(PK_I_SYS_FUTEX, &table->signature, compare_and_requeue, nobody, nobody,
			     &table->created_at, expected) &&
	       __atomic_load_n(&table->signature, __ATOMIC_ACQUIRE) == PK_I_SIGNATURE;
}

/* The table at @home, or a new one, or NULL. */
static inline struct pk_i_table *pk_i_map_table(void *home)
{
	const int read_write = 3, shared_anonymous_unreserved = 0x4021;
	void *memory = pk_i_mmap(home, sizeof(struct pk_i_table), read_write,
				 shared_anonymous_unreserved, -1, 0);
	struct pk_i_table *table = PK_I_CAST(struct pk_i_table *, memory);

	if (PK_I_BITS(memory) == UINT64_MAX)
		return PK_I_NULL;
	if (memory != home && pk_i_is_signed(PK_I_CAST(struct pk_i_table *, home))) {
		pk_i_munmap(memory, sizeof(*table));
		return PK_I_CAST(struct pk_i_table *, home);
	}
	table->created_at = pk_i_now();
	__atomic_store_n(&table->signature, PK_I_SIGNATURE, __ATOMIC_RELEASE);
	return table;
}

PK_I_TRACED struct pk_i_table *pk_i_make_table(struct pk_i_anchor *anchor)
{
	const int saved_errno = errno;
	void *home = pk_i_home();
	struct pk_i_table *table = pk_i_map_table(home), *other = PK_I_NULL;

	__asm__ __volatile__(
		PK_I_DEFINE_SEMAPHORE(PK_I_SPANS) PK_I_DEFINE_ANCHOR PK_I_JUMP PK_I_SITE(
			PK_I_DIRECT, "probekit", "direct__v1", "")
			PK_I_SITE(PK_I_SPANS, "probekit", "direct__spans", "") "779:\n"
		:
		:);
	errno = saved_errno;
	if (!table) {
		__atomic_store_n(&anchor->has_failed, 1, __ATOMIC_RELAXED);
		return PK_I_NULL;
	}
	if (__atomic_compare_exchange_n(&anchor->table, &other, table, 0, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return table;
	if (table != home)
		pk_i_munmap(table, sizeof(*table));
	return other;
}

/* Lock-free: a name that two threads add at once gets two slots, which the tracer adds up. */
static inline struct pk_i_name *pk_i_find_name(struct pk_i_table *table, const char *text,
					       uint64_t length)
{
	uint32_t stored_length =
		PK_I_CAST(uint32_t, length > PK_I_NAME_MAX ? PK_I_NAME_MAX + 1 : length);
	uint32_t kept = stored_length > PK_I_NAME_MAX ? PK_I_NAME_MAX : stored_length,
		 hash = stored_length;

	for (uint32_t i = 0; i < kept; i++)
		hash = hash * 31 + PK_I_CAST(unsigned char, text[i]);
	for (uint32_t i = 0; i < PK_I_NAMES; i++) {
		struct pk_i_name *name = &table->names[(hash + i) % PK_I_NAMES];
		uint32_t state = __atomic_load_n(&name->state, __ATOMIC_ACQUIRE);

		if (state == PK_I_FREE &&
		    __atomic_compare_exchange_n(&name->state, &state, PK_I_BEING_WRITTEN, 0,
						__ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
			name->length = stored_length;
			for (uint32_t at = 0; at < kept; at++)
				name->text[at] = text[at];
			__atomic_store_n(&name->state, PK_I_WRITTEN, __ATOMIC_RELEASE);
			return name;
		}
		if (state == PK_I_WRITTEN && name->length == stored_length &&
		    (!kept || !__builtin_memcmp(name->text, text, kept)))
			return name;
	}
	return PK_I_NULL;
}

static inline struct pk_i_block *pk_i_find_block(struct pk_i_table *table, struct pk_i_name *name)
{
	uint32_t *slot = &name->blocks[PK_I_CAST(unsigned int, pk_i_sched_getcpu()) % PK_I_CPUS];
	uint32_t number = __atomic_load_n(slot, __ATOMIC_RELAXED);

	if (!number) {
		uint64_t fresh = __atomic_add_fetch(&table->blocks_taken, 1, __ATOMIC_RELAXED);

		if (fresh <= PK_I_BLOCKS &&
		    __atomic_compare_exchange_n(slot, &number, PK_I_CAST(uint32_t, fresh), 0,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			number = PK_I_CAST(uint32_t, fresh);
	}
	return number - 1 < PK_I_BLOCKS ? &table->blocks[number - 1] : PK_I_NULL;
}

/* The additions are atomic, because a thread can change CPU at any moment. */
static inline void pk_i_count_span(const char *text, uint64_t length, uint64_t ns)
{
	struct pk_i_anchor *anchor = pk_i_anchor_here();
	struct pk_i_table *table = __atomic_load_n(&anchor->table, __ATOMIC_ACQUIRE);
	int shift = ns < 256 ? 0 : 56 - __builtin_clzll(ns);
	uint64_t cell = PK_I_CAST(uint64_t, shift) * PK_I_CELLS + (ns >> shift);
	uint64_t octave = cell / PK_I_CELLS;
	struct pk_i_block *block;
	struct pk_i_name *name;

	if (!anchor->semaphore ||
	    (!table && (__atomic_load_n(&anchor->has_failed, __ATOMIC_RELAXED) ||
			!(table = pk_i_make_table(anchor)))))
		return;
	name = octave < PK_I_OCTAVES ? pk_i_find_name(table, text, length) : PK_I_NULL;
	block = name ? pk_i_find_block(table, name) : PK_I_NULL;
	if (!block) {
		__atomic_add_fetch(&table->dropped, 1, __ATOMIC_RELAXED);
		return;
	}
	if (!(__atomic_load_n(&block->octaves, __ATOMIC_RELAXED) & UINT64_C(1) << octave))
		__atomic_or_fetch(&block->octaves, UINT64_C(1) << octave, __ATOMIC_RELAXED);
	__atomic_add_fetch(&block->sum, ns, __ATOMIC_RELAXED);
	__atomic_add_fetch(&block->cells[cell], 1, __ATOMIC_RELEASE);
}

#else

#define pk_i_has_probes_armed() 0
#define pk_i_count_span(text, length, ns) (void)0

#endif
#endif
