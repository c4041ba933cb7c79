// SPDX-License-Identifier: MIT-0
//! Named spans, for spanlat. Every function that reaches a probe is `#[inline]`, so that a program
//! contains these probes only if it uses spans.

use crate::timing::{nanoseconds, next_id};
use std::time::Instant;

/// A span that ends when it is dropped, on any thread and across any await.
///
/// ```
/// let _span = probekit::Span::begin("parse");
/// ```
///
/// A span that began before the tracer attached is not reported.
#[derive(Debug)]
#[must_use = "a span ends when it is dropped"]
pub struct Span<'a>(Option<Traced<'a>>);

impl<'a> Span<'a> {
    /// Begins a span, if spans are traced.
    #[inline]
    pub fn begin(name: &'a str) -> Self {
        Self(Self::enabled().then(|| Traced::begin(name)))
    }

    /// Whether spans are traced.
    #[inline]
    pub fn enabled() -> bool {
        crate::enabled!(probekit, span)
    }
}

impl Drop for Span<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(span) = &self.0 {
            span.end(Instant::now());
        }
    }
}

#[derive(Debug)]
pub(crate) struct Traced<'a> {
    id: u64,
    name: &'a str,
    start: Instant,
}

impl<'a> Traced<'a> {
    #[cold]
    #[inline]
    pub fn begin(name: &'a str) -> Self {
        // Direct mode needs no ids, so avoid contention on their counter.
        let has_id = crate::__machine!(if supported {
            crate::direct::has_probes_armed()
        } else {
            true
        });
        let id = if has_id { next_id() } else { 0 };

        crate::__fire!(probekit span__begin span, u64(id), str(name));
        // After the probe, so that its cost is not in the duration.
        let start = Instant::now();
        Self { id, name, start }
    }

    #[cold]
    #[inline]
    pub fn end(&self, at: Instant) {
        let duration = nanoseconds(at.saturating_duration_since(self.start));

        crate::__machine!(if supported {
            crate::direct::count_span(self.name.as_bytes(), duration);
        } else {
        });
        crate::__fire!(probekit span__end span, u64(self.id), str(self.name), u64(duration));
    }
}
