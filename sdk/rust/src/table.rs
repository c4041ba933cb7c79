// SPDX-License-Identifier: MIT-0
//! The layout of direct mode's table. `<probekit/internal/table.h>` defines and explains it, and
//! a test compares every constant and field here with that header.

use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU32, AtomicU64, AtomicU8};

pub const NAME_MAX: usize = 128;
pub const NAMES: usize = 256;
pub const CPUS: usize = 64;
pub const BLOCKS: usize = 2048;
pub const OCTAVES: usize = 36;
pub const CELLS: usize = 128;

pub const SIGNATURE: u64 = 0x706b_7431;

pub const FREE: u32 = 0;
pub const BEING_WRITTEN: u32 = 1;
pub const WRITTEN: u32 = 2;

#[repr(C)]
pub struct Name {
    pub state: AtomicU32,
    pub length: AtomicU32,
    pub text: [AtomicU8; NAME_MAX],
    pub blocks: [AtomicU32; CPUS],
}

#[repr(C)]
pub struct Block {
    pub octaves: AtomicU64,
    pub sum: AtomicU64,
    pub unused: [u64; 6],
    pub cells: [AtomicU64; OCTAVES * CELLS],
}

#[repr(C)]
pub struct Table {
    pub created_at: AtomicU64,
    pub dropped: AtomicU64,
    pub blocks_taken: AtomicU64,
    pub signature: AtomicU64,
    pub unused: [u64; 4],
    pub names: [Name; NAMES],
    pub blocks: [Block; BLOCKS],
}

#[repr(C)]
pub struct Anchor {
    pub semaphore: AtomicU16,
    pub has_failed: AtomicU16,
    pub table: AtomicPtr<Table>,
}
