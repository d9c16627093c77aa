//! SEAL on many sub-blocks at a time, eight to an AVX2 register.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::keystream::{self, Lanes};
use super::tables::Tables;
use super::{SUB_BLOCK, portable};

/// Independent registers that hide each other's look-ups.
const VECTORS: usize = 4;
pub const LANES: usize = <Ymms as Lanes>::COUNT;

#[target_feature(enable = "avx2")]
pub fn apply(tables: &Tables, mut first: u64, data: &mut [u8]) {
    let mut groups = data.chunks_exact_mut(Ymms::COUNT * SUB_BLOCK);
    for group in &mut groups {
        keystream::apply::<Ymms>(tables, first, group);
        first += Ymms::COUNT as u64;
    }
    portable::apply(tables, first, groups.into_remainder());
}

/// Private, so that its methods are reached only through `apply`.
#[derive(Clone, Copy)]
struct Ymms([__m256i; VECTORS]);

/// Evaluates an expression for each register `v`. A closure would not inherit AVX2.
macro_rules! each {
    ($v:ident => $intrinsics:expr) => {{
        // SAFETY: this runs only under `apply`, which requires AVX2, and touches no memory.
        unsafe {
            let mut result = [_mm256_setzero_si256(); VECTORS];
            for ($v, register) in result.iter_mut().enumerate() {
                *register = $intrinsics;
            }
            Ymms(result)
        }
    }};
}

impl Lanes for Ymms {
    const COUNT: usize = 8 * VECTORS;

    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> u32) -> Self {
        let mut words = [0; Self::COUNT];
        for (index, word) in words.iter_mut().enumerate() {
            *word = lane(index);
        }
        // SAFETY: the sizes are equal, and any bits are a valid register.
        Self(unsafe { transmute::<[u32; Self::COUNT], [__m256i; VECTORS]>(words) })
    }

    #[inline(always)]
    fn splat(word: u32) -> Self {
        each!(_v => _mm256_set1_epi32(word as i32))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        each!(v => _mm256_add_epi32(self.0[v], other.0[v]))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        each!(v => _mm256_xor_si256(self.0[v], other.0[v]))
    }

    #[inline(always)]
    fn rotr9(self) -> Self {
        each!(v => _mm256_or_si256(_mm256_srli_epi32(self.0[v], 9), _mm256_slli_epi32(self.0[v], 23)))
    }

    #[inline(always)]
    fn offset(self) -> Self {
        each!(v => _mm256_and_si256(self.0[v], _mm256_set1_epi32(0x7fc)))
    }

    #[inline(always)]
    fn look_up(self, t: &[u32; 512]) -> Self {
        // Scalar loads beat the gather instruction, which AMD runs as microcode and which Intel's
        // fix for Downfall made slow.
        // SAFETY: the sizes are equal, and any bits are a valid word.
        let words = unsafe { transmute::<[__m256i; VECTORS], [u32; Self::COUNT]>(self.0) };
        Self::from_fn(|lane| t[(words[lane] & 0x7fc) as usize / 4])
    }

    #[inline(always)]
    fn output([w0, w1, w2, w3]: [Self; 4], data: &mut [u8], at: usize) {
        for (v, eight) in data.chunks_exact_mut(8 * SUB_BLOCK).enumerate() {
            // SAFETY: this runs only under `apply`, which requires AVX2.
            unsafe { output([w0.0[v], w1.0[v], w2.0[v], w3.0[v]], eight, at) };
        }
    }
}

/// Transposes four words of eight lanes, and XORs each lane's 16 bytes into its sub-block.
#[target_feature(enable = "avx2")]
#[inline]
fn output([w0, w1, w2, w3]: [__m256i; 4], data: &mut [u8], at: usize) {
    let byte_swap = _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
    let (low01, high01) = (_mm256_unpacklo_epi32(w0, w1), _mm256_unpackhi_epi32(w0, w1));
    let (low23, high23) = (_mm256_unpacklo_epi32(w2, w3), _mm256_unpackhi_epi32(w2, w3));
    // Row `lane` holds that lane in its low half, and `lane + 4` in its high half.
    let rows = [
        _mm256_unpacklo_epi64(low01, low23),
        _mm256_unpackhi_epi64(low01, low23),
        _mm256_unpacklo_epi64(high01, high23),
        _mm256_unpackhi_epi64(high01, high23),
    ];
    for (lane, row) in rows.into_iter().enumerate() {
        let row = _mm256_shuffle_epi8(row, _mm256_broadcastsi128_si256(byte_swap));
        let halves = [
            (lane, _mm256_castsi256_si128(row)),
            (lane + 4, _mm256_extracti128_si256(row, 1)),
        ];
        for (lane, keystream) in halves {
            let target = data[lane * SUB_BLOCK + at..][..16].as_mut_ptr().cast();
            // SAFETY: `target` points at 16 bytes of `data`.
            unsafe { _mm_storeu_si128(target, _mm_xor_si128(_mm_loadu_si128(target), keystream)) };
        }
    }
}
