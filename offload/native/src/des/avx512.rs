//! DES on 512 blocks at a time, in AVX-512 registers, with ternary logic.

use std::arch::x86_64::*;

use super::bitslice::{self, Ternary, Word};
use super::schedule::Schedule;
use super::ternary_circuits;

#[target_feature(enable = "avx512f")]
pub fn apply(schedule: &Schedule, counter: u64, data: &mut [u8]) {
    bitslice::apply::<Zmm>(schedule, counter, data);
}

/// Private, so that its methods are reached only through `apply`.
#[derive(Clone, Copy)]
struct Zmm(__m512i);

macro_rules! zmm {
    ($intrinsic:expr) => {
        // SAFETY: this runs only under `apply`, which requires AVX-512, and touches no memory.
        Zmm(unsafe { $intrinsic })
    };
}

impl Word for Zmm {
    const LANES: usize = 8;

    #[inline(always)]
    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self {
        zmm!(_mm512_setr_epi64(
            lane(0) as i64,
            lane(1) as i64,
            lane(2) as i64,
            lane(3) as i64,
            lane(4) as i64,
            lane(5) as i64,
            lane(6) as i64,
            lane(7) as i64
        ))
    }

    #[inline(always)]
    fn splat(mask: i32) -> Self {
        zmm!(_mm512_set1_epi32(mask))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        zmm!(_mm512_and_si512(self.0, other.0))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        zmm!(_mm512_or_si512(self.0, other.0))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        zmm!(_mm512_xor_si512(self.0, other.0))
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        zmm!(_mm512_andnot_si512(other.0, self.0))
    }

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        zmm!(_mm512_sll_epi64(self.0, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        zmm!(_mm512_srl_epi64(self.0, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn store(self, out: &mut [u8]) {
        // SAFETY: this runs only under `apply`, and the slice has the 64 bytes that are written.
        unsafe { _mm512_storeu_si512(out[..64].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn sbox(number: usize, inputs: [Self; 6]) -> [Self; 4] {
        ternary_circuits::sbox(number, inputs)
    }
}

impl Ternary for Zmm {
    #[inline(always)]
    fn lut<const TABLE: i32>(a: Self, b: Self, c: Self) -> Self {
        zmm!(_mm512_ternarylogic_epi64::<TABLE>(a.0, b.0, c.0))
    }
}
