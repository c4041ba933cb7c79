// SPDX-License-Identifier: MIT-0
//! How a probe is emitted: a nop and a stapsdt note, as `<probekit/internal/site.h>` makes them.
//! Semaphores have the same symbols as there, so C and Rust in one executable share them.
//!
//! These macros expand in the user's crate, so they must be exported, but they are internal.

#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_arch = "x86_64"
))]
#[doc(hidden)]
#[macro_export]
macro_rules! __machine {
    // The note points at the 1-byte nop. Newer kernels can patch the 10-byte nop into a call.
    (nop) => { ".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0" };
    (address $symbol:expr) => { concat!("lea ", $symbol, "(%rip), {0}") };
    // Notes name registers in AT&T's syntax.
    (asm $($body:tt)*) => { ::core::arch::asm!($($body)*, options(att_syntax)) };
    (if supported $then:block else $otherwise:block) => { $then };
}

#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_arch = "aarch64",
    target_endian = "little"
))]
#[doc(hidden)]
#[macro_export]
macro_rules! __machine {
    (nop) => { "nop" };
    (address $symbol:expr) => { concat!("adrp {0}, ", $symbol, "\nadd {0}, {0}, :lo12:", $symbol) };
    (asm $($body:tt)*) => { ::core::arch::asm!($($body)*) };
    (if supported $then:block else $otherwise:block) => { $then };
}

#[cfg(not(all(
    target_os = "linux",
    target_pointer_width = "64",
    any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", target_endian = "little")
    )
)))]
#[doc(hidden)]
#[macro_export]
macro_rules! __machine {
    (if supported $then:block else $otherwise:block) => {
        $otherwise
    };
}

/// Defines a symbol once in each executable or library, however many objects ask for it.
#[doc(hidden)]
#[macro_export]
macro_rules! __define {
    ($symbol:expr, $group:expr, $section:literal, $flags:literal, $align:literal, $size:literal) => {
        concat!(
            ".ifndef ",
            $symbol,
            "\n",
            ".pushsection ",
            $section,
            ", \"",
            $flags,
            "G\", %progbits, ",
            $group,
            ", comdat\n",
            ".weak ",
            $symbol,
            "\n",
            ".hidden ",
            $symbol,
            "\n",
            ".balign ",
            $align,
            "\n",
            $symbol,
            ": .zero ",
            $size,
            "\n",
            ".popsection\n",
            ".endif",
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __semaphore {
    (symbol $provider:ident $name:ident) => {
        concat!("pk_semaphore.", stringify!($provider), ".", stringify!($name))
    };
    // Direct mode's semaphore starts an `Anchor`, so it takes 16 bytes.
    (define probekit direct) => {
        $crate::__define!(
            $crate::__semaphore!(symbol probekit direct),
            $crate::__semaphore!(symbol probekit direct),
            ".probes", "aw", 8, 16
        )
    };
    (define $provider:ident $name:ident) => {
        $crate::__define!(
            $crate::__semaphore!(symbol $provider $name),
            $crate::__semaphore!(symbol $provider $name),
            ".probes", "aw", 2, 2
        )
    };
    // Must be used inside an `unsafe` block.
    (address $provider:ident $name:ident) => {{
        let semaphore: *const u16;
        #[allow(named_asm_labels)]
        {
            $crate::__machine!(asm
                $crate::__semaphore!(define $provider $name),
                $crate::__machine!(address $crate::__semaphore!(symbol $provider $name)),
                out(reg) semaphore,
                options(pure, nomem, nostack, preserves_flags)
            );
        }
        semaphore
    }};
}

/// A site with that semaphore. `$shapes` is the note's text, with a `{}` for each `u64` value.
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($provider:ident $name:ident $semaphore:ident [$($shapes:tt)*] [$($value:expr,)*]) => {
        $crate::__machine!(if supported {
            // SAFETY: it executes only nops. Without `nomem`, what the values point to is written
            // before the tracer looks.
            #[allow(named_asm_labels)]
            unsafe {
                $crate::__machine!(asm
                    $crate::__semaphore!(define $provider $semaphore),
                    // The kernel raises a semaphore in the first writable mapping of its page of
                    // the file, which lld lets RELRO share unless .probes is aligned to a page.
                    $crate::__define!("pk_probes_page", "pk_probes_page", ".probes", "aw", 4096, 2),
                    $crate::__define!("_.stapsdt.base", ".stapsdt.base", ".stapsdt.base", "a", 1, 1),
                    "770:",
                    $crate::__machine!(nop),
                    // rustc always links with --gc-sections. lld would drop these, and leave a
                    // note that points nowhere.
                    ".pushsection .rodata.pk_keep, \"aR?\", %progbits",
                    ".4byte 770b - ., _.stapsdt.base - ., pk_probes_page - .",
                    concat!(".4byte ", $crate::__semaphore!(symbol $provider $semaphore), " - ."),
                    ".popsection",
                    ".pushsection .note.stapsdt, \"?\", %note",
                    ".balign 4",
                    ".4byte 8, 772f - 771f, 3",
                    ".asciz \"stapsdt\"",
                    "771: .8byte 770b, _.stapsdt.base",
                    concat!(".8byte ", $crate::__semaphore!(symbol $provider $semaphore)),
                    concat!(".asciz \"", stringify!($provider), "\""),
                    concat!(".asciz \"", stringify!($name), "\""),
                    concat!(".asciz \"", $($shapes,)* "\""),
                    "772: .balign 4",
                    ".popsection",
                    $(in(reg) $value,)*
                    options(readonly, nostack, preserves_flags)
                )
            }
        } else {
            $(let _ = $value;)*
        })
    };
}
