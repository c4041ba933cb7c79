// SPDX-License-Identifier: MIT-0
//! Direct mode: a process counts its own spans into a table, so no probe traps. The steps are
//! those of `<probekit/internal/direct.h>`; C and Rust code in one process share one table.

use std::ffi::c_void;
use std::mem::size_of;
use std::ptr::{addr_of, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::table::{Anchor, Block, Name, Table};
use crate::table::{BEING_WRITTEN, CELLS, CPUS, FREE, NAMES, NAME_MAX, SIGNATURE, WRITTEN};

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
    fn getauxval(kind: u64) -> u64;
    fn syscall(number: i64, ...) -> i64;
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

/// Where every file of the process looks for the table.
fn home() -> *mut Table {
    const AT_RANDOM: u64 = 25;
    // SAFETY: `getauxval` has no preconditions.
    let stack = unsafe { getauxval(AT_RANDOM) };

    ((stack - stack / 16) >> 16 << 16) as *mut Table
}

/// The memory may be unreadable, so a futex call that wakes and moves nobody compares it first.
fn is_signed(table: *const Table) -> bool {
    const FUTEX: i64 = if cfg!(target_arch = "x86_64") {
        202
    } else {
        98
    };
    const COMPARE_AND_REQUEUE: i64 = 132;
    const NOBODY: i64 = 0;

    // SAFETY: the signature is read only once the kernel has read it.
    unsafe {
        let signature = addr_of!((*table).signature);

        syscall(
            FUTEX,
            signature,
            COMPARE_AND_REQUEUE,
            NOBODY,
            NOBODY,
            table,
            SIGNATURE,
        ) == 0
            && (*signature).load(Acquire) == SIGNATURE
    }
}

/// The table at `home`, or a new one.
fn map_table(home: *mut Table) -> Option<*mut Table> {
    const READ_WRITE: i32 = 3;
    const SHARED_ANONYMOUS_UNRESERVED: i32 = 0x4021;
    const MONOTONIC: i32 = 1;
    let (size, mut now) = (size_of::<Table>(), [0; 2]);

    // SAFETY: the address is only a hint, so the memory is new. Nothing uses it until it is signed.
    unsafe {
        let memory = mmap(
            home.cast(),
            size,
            READ_WRITE,
            SHARED_ANONYMOUS_UNRESERVED,
            -1,
            0,
        );
        let table = memory.cast::<Table>();

        if memory as isize == -1 {
            return None;
        }
        if table != home && is_signed(home) {
            munmap(memory, size);
            return Some(home);
        }
        clock_gettime(MONOTONIC, &mut now);
        (*table)
            .created_at
            .store(now[0] * 1_000_000_000 + now[1], Relaxed);
        (*table).signature.store(SIGNATURE, Release);
        Some(table)
    }
}

impl Anchor {
    fn make_table(&self) -> *mut Table {
        let home = home();
        let table = match map_table(home) {
            Some(table) => table,
            None => {
                self.has_failed.store(1, Relaxed);
                return null_mut();
            }
        };

        match self
            .table
            .compare_exchange(null_mut(), table, AcqRel, Acquire)
        {
            Ok(_) => table,
            Err(other) => {
                if table != home {
                    // SAFETY: nothing else knows a table that is neither at home nor in an anchor.
                    unsafe { munmap(table.cast(), size_of::<Table>()) };
                }
                other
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
