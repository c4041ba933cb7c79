// SPDX-License-Identifier: MIT-0
//! What spans and requests share: ids, and the unit of durations.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Each copy of the SDK has its own counter. Its address, in the high bits, keeps the ids distinct.
pub fn next_id() -> u64 {
    static COUNTER: AtomicU64 = AtomicU64::new(1);

    let base = (&COUNTER as *const AtomicU64 as u64) << 29;
    base.wrapping_add(COUNTER.fetch_add(1, Ordering::Relaxed))
}

pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
