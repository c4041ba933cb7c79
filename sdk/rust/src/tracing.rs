// SPDX-License-Identifier: MIT-0
//! The spans of the `tracing` crate, for spanlat.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(probekit::tracing::SpanLayer::new()).init();
//! ```

use crate::span::{Span, Traced};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use tracing_core::span::{Attributes, Id};
use tracing_core::Subscriber;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

/// Reports each span once, when it closes, with the time from its first entry to its last exit.
///
/// An async span is thus timed as a whole, awaits included, and not poll by poll: that is how long
/// its caller waited. A child or a clone that keeps
/// a span open adds nothing to its time. One that is never entered is not reported.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct SpanLayer;

/// How many spans have a `Timing`. Testing the semaphore is not enough: between one tracer
/// detaching and the next attaching, such a span would miss its entries and exits.
static TIMED: AtomicUsize = AtomicUsize::new(0);

struct Timing {
    begun: Option<Traced<'static>>,
    last_exit: Option<Instant>,
}

impl Timing {
    fn new() -> Self {
        TIMED.fetch_add(1, Relaxed);
        Self {
            begun: None,
            last_exit: None,
        }
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        TIMED.fetch_sub(1, Relaxed);
    }
}

impl SpanLayer {
    /// A layer for every span. `Layer::with_filter` narrows that.
    pub fn new() -> Self {
        Self
    }

    fn if_timed<S>(id: &Id, context: Context<'_, S>, act: impl FnOnce(&mut Timing, &'static str))
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        if TIMED.load(Relaxed) == 0 {
            return;
        }
        if let Some(span) = context.span(id) {
            if let Some(timing) = span.extensions_mut().get_mut() {
                act(timing, span.name());
            }
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SpanLayer {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !Span::enabled() {
            return;
        }
        if let Some(span) = context.span(id) {
            // `insert` would panic if the subscriber had this layer twice.
            span.extensions_mut().replace(Timing::new());
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        Self::if_timed(id, context, |timing, name| {
            timing.begun.get_or_insert_with(|| Traced::begin(name));
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        Self::if_timed(id, context, |timing, _| {
            timing.last_exit = Some(Instant::now())
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        Self::if_timed(&id, context, |timing, _| {
            if let (Some(span), Some(at)) = (timing.begun.take(), timing.last_exit) {
                span.end(at);
            }
        });
    }
}
