//! DES on 256 blocks at a time, in AVX2 registers.

use std::arch::x86_64::*;

use super::bitslice::{self, Word};
use super::schedule::Schedule;

#[target_feature(enable = "avx2")]
pub fn apply(schedule: &Schedule, counter: u64, data: &mut [u8]) {
    bitslice::apply::<Ymm>(schedule, counter, data);
}

/// Private, so that its methods are reached only through `apply`.
#[derive(Clone, Copy)]
struct Ymm(__m256i);

macro_rules! ymm {
    ($intrinsic:expr) => {
        // SAFETY: this runs only under `apply`, which requires AVX2, and touches no memory.
        Ymm(unsafe { $intrinsic })
    };
}

impl Word for Ymm {
    const LANES: usize = 4;

    #[inline(always)]
    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self {
        ymm!(_mm256_setr_epi64x(
            lane(0) as i64,
            lane(1) as i64,
            lane(2) as i64,
            lane(3) as i64
        ))
    }

    #[inline(always)]
    fn splat(mask: i32) -> Self {
        ymm!(_mm256_set1_epi32(mask))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        ymm!(_mm256_and_si256(self.0, other.0))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        ymm!(_mm256_or_si256(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        ymm!(_mm256_xor_si256(self.0, other.0))
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        ymm!(_mm256_andnot_si256(other.0, self.0))
    }

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        ymm!(_mm256_sll_epi64(self.0, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        ymm!(_mm256_srl_epi64(self.0, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn store(self, out: &mut [u8]) {
        // SAFETY: this runs only under `apply`, and the slice has the 32 bytes that are written.
        unsafe { _mm256_storeu_si256(out[..32].as_mut_ptr().cast(), self.0) }
    }
}
