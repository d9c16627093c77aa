//! DES on 128 blocks at a time, in pairs of plain integers.

use super::bitslice::{self, Word};
use super::schedule::Schedule;

pub fn apply(schedule: &Schedule, counter: u64, data: &mut [u8]) {
    bitslice::apply::<Pair>(schedule, counter, data);
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Pair(u64, u64);

impl Word for Pair {
    const LANES: usize = 2;

    #[inline(always)]
    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self {
        Self(lane(0), lane(1))
    }

    #[inline(always)]
    fn splat(mask: i32) -> Self {
        Self(mask as u64, mask as u64)
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(self.0 & other.0, self.1 & other.1)
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0, self.1 | other.1)
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self(self.0 ^ other.0, self.1 ^ other.1)
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        Self(self.0 & !other.0, self.1 & !other.1)
    }

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        Self(self.0 << bits, self.1 << bits)
    }

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        Self(self.0 >> bits, self.1 >> bits)
    }

    #[inline(always)]
    fn store(self, out: &mut [u8]) {
        out[..8].copy_from_slice(&self.0.to_le_bytes());
        out[8..16].copy_from_slice(&self.1.to_le_bytes());
    }
}
