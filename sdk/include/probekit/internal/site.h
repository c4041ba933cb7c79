/* SPDX-License-Identifier: MIT-0 */
/*
 * Macros that emit a probe. Names that start with PK_I_ or pk_i_ are internal to the SDK.
 *
 * A site is a nop and a stapsdt note, as <sys/sdt.h> makes them. Its semaphore is defined and read
 * by assembly too, so it needs no declaration, and is the same in any namespace and under LTO.
 */
#ifndef PROBEKIT_INTERNAL_SITE_H
#define PROBEKIT_INTERNAL_SITE_H

#include "arguments.h"

#define PK_I_FIRST(first, ...) first
#define PK_I_SEMAPHORE(provider, name) PK_I_SEMAPHORE_NAMED(provider, name)
#define PK_I_SEMAPHORE_NAMED(provider, name) "pk_semaphore." #provider "." #name

#if PK_I_ACTIVE

#ifdef __x86_64__
/* The note points at the 1-byte nop. Newer kernels can patch the 10-byte nop into a call. */
#define PK_I_NOP ".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
#define PK_I_KEEP(symbol) ".reloc ., R_X86_64_NONE, " symbol "\n"
#define PK_I_ADDRESS_OF(symbol) "lea {" symbol "(%%rip), %0|%0, [rip + " symbol "]}\n"
#else
#define PK_I_NOP "nop\n"
#define PK_I_KEEP(symbol) ".reloc ., R_AARCH64_NONE, " symbol "\n"
#define PK_I_ADDRESS_OF(symbol) "adrp %0, " symbol "\nadd %0, %0, :lo12:" symbol "\n"
#endif

/* clang-format off */

/* Defines @symbol once in each executable or library, however many source files use it. */
#define PK_I_DEFINE(symbol, group, section, flags, alignment, contents)		\
	".ifndef " symbol "\n"							\
	".pushsection " section ", \"" flags "G\", %%progbits, " group ", comdat\n"	\
	".weak " symbol "\n"							\
	".hidden " symbol "\n"							\
	".balign " alignment "\n"						\
	symbol ":\n"								\
	contents								\
	".popsection\n"								\
	".endif\n"

/*
 * The kernel raises a semaphore in the first writable mapping of its page of the file. lld and
 * mold let RELRO share that page, unless something in .probes is aligned to a page.
 */
#define PK_I_DEFINE_SEMAPHORE(symbol)						\
	PK_I_DEFINE("pk_probes_page", "pk_probes_page", ".probes", "aw", "4096", ".2byte 0\n") \
	PK_I_DEFINE(symbol, symbol, ".probes", "aw", "2",			\
		    PK_I_KEEP("pk_probes_page") ".2byte 0\n")

#define PK_I_SITE(semaphore, provider, name, arguments)				\
	PK_I_DEFINE_SEMAPHORE(semaphore)					\
	PK_I_DEFINE("_.stapsdt.base", ".stapsdt.base", ".stapsdt.base", "a", "1", ".byte 0\n") \
	PK_I_KEEP("_.stapsdt.base")						\
	"770: " PK_I_NOP							\
	".pushsection .note.stapsdt, \"?\", %%note\n"				\
	".balign 4\n"								\
	".4byte 8, 772f - 771f, 3\n"						\
	".asciz \"stapsdt\"\n"							\
	"771: .8byte 770b, _.stapsdt.base, " semaphore "\n"			\
	".asciz \"" provider "\"\n"						\
	".asciz \"" name "\"\n"							\
	arguments								\
	".byte 0\n"								\
	"772: .balign 4\n"							\
	".popsection\n"

/* clang-format on */

/* The semaphore's address never changes, so a compiler may move this out of a loop. */
#define PK_I_SEMAPHORE_AT(symbol)                                                               \
	__extension__({                                                                         \
		const volatile uint16_t *pk_i_at;                                               \
		__asm__(PK_I_DEFINE_SEMAPHORE(symbol) PK_I_ADDRESS_OF(symbol) : "=r"(pk_i_at)); \
		pk_i_at;                                                                        \
	})

#define PK_I_IS_RAISED(symbol) __builtin_expect(*PK_I_SEMAPHORE_AT(symbol) != 0, 0)

/* The memory clobber makes the compiler store what the arguments point to before the probe. */
#define PK_I_EMIT(semaphore, provider, name, count, ...)                               \
	__asm__ __volatile__(PK_I_SITE(semaphore, #provider, #name, PK_I_NOTE_##count) \
			     :                                                         \
			     : PK_I_EACH_##count(PK_I_OPERAND, __VA_ARGS__) "n"(0)     \
			     : "memory")

#else

static const uint16_t pk_i_never_raised = 0;

#define PK_I_SEMAPHORE_AT(symbol) (&pk_i_never_raised)
#define PK_I_IS_RAISED(symbol) 0
/* Never executed. It prevents warnings about unused variables. */
#define PK_I_EMIT(semaphore, provider, name, count, ...) \
	(PK_I_EACH_##count(PK_I_IGNORE, __VA_ARGS__)(void) 0)

#endif

/* PK_I_FIRE(semaphore, provider, name, arguments...) fires without looking at the semaphore. */
#define PK_I_FIRE(semaphore, provider, ...) \
	PK_I_FIRE_COUNTED(semaphore, provider, PK_I_COUNT(__VA_ARGS__), __VA_ARGS__, ~)
#define PK_I_FIRE_COUNTED(semaphore, provider, count, name, ...) \
	PK_I_EMIT(semaphore, provider, name, count, __VA_ARGS__)

#endif
