//! DES on 128 blocks at a time, in NEON registers. Compilers vectorise only part of the portable
//! path, since the circuits are too deep for them.

use std::arch::aarch64::*;

use super::bitslice::{self, Word};
use super::schedule::Schedule;

pub fn apply(schedule: &Schedule, counter: u64, data: &mut [u8]) {
    bitslice::apply::<Quad>(schedule, counter, data);
}

#[derive(Clone, Copy)]
struct Quad(uint64x2_t);

macro_rules! neon {
    ($intrinsic:expr) => {
        // SAFETY: this path is chosen only on targets with NEON, and touches no memory.
        unsafe { $intrinsic }
    };
}

impl Word for Quad {
    const LANES: usize = 2;

    #[inline(always)]
    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self {
        Self(neon!(vsetq_lane_u64(lane(1), vdupq_n_u64(lane(0)), 1)))
    }

    #[inline(always)]
    fn splat(mask: i32) -> Self {
        Self(neon!(vreinterpretq_u64_s32(vdupq_n_s32(mask))))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(neon!(vandq_u64(self.0, other.0)))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(neon!(vorrq_u64(self.0, other.0)))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        Self(neon!(veorq_u64(self.0, other.0)))
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        Self(neon!(vbicq_u64(self.0, other.0)))
    }

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        Self(neon!(vshlq_u64(self.0, vdupq_n_s64(bits as i64))))
    }

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        Self(neon!(vshlq_u64(self.0, vdupq_n_s64(-(bits as i64)))))
    }

    #[inline(always)]
    fn store(self, out: &mut [u8]) {
        out[..8].copy_from_slice(&neon!(vgetq_lane_u64(self.0, 0)).to_le_bytes());
        out[8..16].copy_from_slice(&neon!(vgetq_lane_u64(self.0, 1)).to_le_bytes());
    }
}
