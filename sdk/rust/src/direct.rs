// SPDX-License-Identifier: MIT-0
//! Direct mode: a process counts its own spans into a table, so no probe traps. The steps are
//! those of `<probekit/internal/direct.h>`; C and Rust code in one binary share one table.

use std::ffi::c_void;
use std::mem::size_of;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::table::{Anchor, Block, Name, Table};
use crate::table::{BEING_WRITTEN, CELLS, CPUS, FREE, NAMES, NAME_MAX, WRITTEN};

extern "C" {
    fn mmap(
        at: *mut c_void,
        size: usize,
        prot: i32,
        flags: i32,
        fd: i32,
        offset: i64,
    ) -> *mut c_void;
    fn munmap(at: *mut c_void, size: usize) -> i32;
    fn sched_getcpu() -> i32;
    fn clock_gettime(clock: i32, time: *mut [u64; 2]) -> i32;
}

#[inline]
fn anchor() -> &'static Anchor {
    // SAFETY: the assembly defines zeroed, aligned memory of the size of an `Anchor`.
    unsafe { &*crate::__semaphore!(address probekit direct).cast() }
}

/// Whether a tracer is attached to the span probes themselves. A semaphore counts attached sites,
/// and direct mode adds one to each of these two, so any difference is due to another tracer.
#[inline]
pub fn has_probes_armed() -> bool {
    // SAFETY: the assembly defines two aligned bytes, which only the kernel writes.
    let spans = unsafe { crate::__semaphore!(address probekit span).read_volatile() };

    spans != anchor().semaphore.load(Relaxed)
}

#[inline]
pub fn count_span(name: &[u8], ns: u64) {
    let anchor = anchor();
    let mut table = anchor.table.load(Acquire);

    if anchor.semaphore.load(Relaxed) == 0 {
        return;
    }
    if table.is_null() {
        match anchor.has_failed.load(Relaxed) {
            0 => table = anchor.make_table(),
            1 => {}
            // Unreachable. These sites exist only so that attaching raises their semaphores.
            _ => {
                crate::__site!(probekit direct__v1 direct [] []);
                crate::__site!(probekit direct__spans span [] []);
            }
        }
    }
    // SAFETY: a table that an anchor leads to is never unmapped, and any bits make a valid one.
    if let Some(table) = unsafe { table.as_ref() } {
        if table.count(name, ns).is_none() {
            table.dropped.fetch_add(1, Relaxed);
        }
    }
}

impl Anchor {
    fn make_table(&self) -> *mut Table {
        const READ_WRITE: i32 = 3;
        const SHARED_ANONYMOUS_UNRESERVED: i32 = 0x4021;
        const MONOTONIC: i32 = 1;
        let (size, mut now) = (size_of::<Table>(), [0; 2]);

        // SAFETY: the memory is new, and nothing else knows it unless the exchange succeeds.
        unsafe {
            let memory = mmap(
                null_mut(),
                size,
                READ_WRITE,
                SHARED_ANONYMOUS_UNRESERVED,
                -1,
                0,
            );
            let table = memory.cast::<Table>();

            if memory as isize == -1 {
                self.has_failed.store(1, Relaxed);
                return null_mut();
            }
            clock_gettime(MONOTONIC, &mut now);
            (*table)
                .created_at
                .store(now[0] * 1_000_000_000 + now[1], Relaxed);
            match self
                .table
                .compare_exchange(null_mut(), table, AcqRel, Acquire)
            {
                Ok(_) => table,
                Err(other) => {
                    munmap(memory, size);
                    other
                }
            }
        }
    }
}

impl Name {
    /// Takes this slot for the name if it is free. Returns whether the slot holds that name.
    fn claim(&self, kept: &[u8], length: u32) -> bool {
        let mut bytes = self.text.iter().zip(kept);

        if self.state.load(Acquire) == FREE
            && self
                .state
                .compare_exchange(FREE, BEING_WRITTEN, Acquire, Acquire)
                .is_ok()
        {
            self.length.store(length, Relaxed);
            bytes.for_each(|(to, byte)| to.store(*byte, Relaxed));
            self.state.store(WRITTEN, Release);
            return true;
        }
        self.state.load(Acquire) == WRITTEN
            && self.length.load(Relaxed) == length
            && bytes.all(|(here, byte)| here.load(Relaxed) == *byte)
    }
}

impl Table {
    fn find_name(&self, text: &[u8]) -> Option<&Name> {
        let length = text.len().min(NAME_MAX + 1) as u32;
        let kept = &text[..text.len().min(NAME_MAX)];
        let hash = kept.iter().fold(length, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(u32::from(*byte))
        });

        (0..NAMES)
            .map(|i| &self.names[(hash as usize + i) % NAMES])
            .find(|name| name.claim(kept, length))
    }

    fn find_block(&self, name: &Name) -> Option<&Block> {
        // SAFETY: `sched_getcpu` has no preconditions.
        let slot = &name.blocks[unsafe { sched_getcpu() } as usize % CPUS];
        let mut number = slot.load(Relaxed);

        if number == 0 {
            let fresh = self.blocks_taken.fetch_add(1, Relaxed);

            self.blocks.get(fresh as usize)?;
            number = match slot.compare_exchange(0, fresh as u32 + 1, Relaxed, Relaxed) {
                Ok(_) => fresh as u32 + 1,
                Err(other) => other,
            };
        }
        self.blocks.get(number as usize - 1)
    }

    fn count(&self, name: &[u8], ns: u64) -> Option<()> {
        let shift = 56_u32.saturating_sub(ns.leading_zeros());
        let index = shift as usize * CELLS + (ns >> shift) as usize;
        let block = self.find_block(self.find_name(name)?)?;
        let cell = block.cells.get(index)?;
        let octave = 1 << (index / CELLS);

        if block.octaves.load(Relaxed) & octave == 0 {
            block.octaves.fetch_or(octave, Relaxed);
        }
        block.sum.fetch_add(ns, Relaxed);
        cell.fetch_add(1, Release);
        Some(())
    }
}
