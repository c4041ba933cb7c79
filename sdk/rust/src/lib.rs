// SPDX-License-Identifier: MIT-0
//! USDT probes, spans and HTTP requests, with nothing to generate or link.
//!
//! Until a tracer attaches, each is one test of a semaphore. Anywhere but 64-bit Linux on x86 or
//! Arm, they do nothing.
#![warn(missing_docs)]

#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_endian = "little",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod direct;
pub mod http;
mod probe;
mod site;
mod span;
#[cfg(all(
    target_os = "linux",
    target_pointer_width = "64",
    target_endian = "little",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod table;
mod timing;
#[cfg(feature = "tower")]
pub mod tower;
#[cfg(feature = "tracing")]
pub mod tracing;

pub use span::Span;
