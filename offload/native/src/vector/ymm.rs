//! Two blocks to an AVX2 register, with VAES and VPCLMULQDQ.

use std::arch::asm;
use std::arch::x86_64::*;

use super::xmm::Xmm;
use super::{Byte, Kernel, REVERSAL, Vector};
use crate::cipher::Block;

#[target_feature(enable = "avx2,aes,pclmulqdq,vaes,vpclmulqdq")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Ymm>()
}

/// Private, so that its methods are reached only through `run`.
#[derive(Clone, Copy)]
struct Ymm(__m256i);

macro_rules! ymm {
    ($intrinsics:expr) => {
        // SAFETY: this runs only under `run`, which requires the instructions. A load takes a
        // slice of the register's size, and needs no alignment.
        Ymm(unsafe { $intrinsics })
    };
}

impl Vector for Ymm {
    const BLOCKS: usize = 2;
    type Single = Xmm;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        ymm!(_mm256_loadu_si256(bytes[..32].as_ptr().cast()))
    }

    #[inline(always)]
    fn store(self, out: &mut [impl Byte]) {
        // SAFETY: as in `load`. The slice has the 32 bytes that are written.
        unsafe { _mm256_storeu_si256(out[..32].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn splat(block: &Block) -> Self {
        ymm!(_mm256_broadcastsi128_si256(Xmm::load(block).0))
    }

    #[inline(always)]
    fn widen(first: Xmm) -> Self {
        ymm!(_mm256_zextsi128_si256(first.0))
    }

    #[inline(always)]
    fn sum(self) -> Xmm {
        // SAFETY: this runs only under `run`, which requires the instructions.
        Xmm(unsafe {
            _mm_xor_si128(
                _mm256_castsi256_si128(self.0),
                _mm256_extracti128_si256::<1>(self.0),
            )
        })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        ymm!(_mm256_xor_si256(self.0, other.0))
    }

    #[inline(always)]
    fn reverse_bytes(self) -> Self {
        ymm!(_mm256_shuffle_epi8(self.0, Self::splat(&REVERSAL).0))
    }

    #[inline(always)]
    fn swap_halves(self) -> Self {
        ymm!(_mm256_shuffle_epi32::<0x4e>(self.0))
    }

    #[inline(always)]
    fn clmul<const HALVES: i32>(self, other: Self) -> Self {
        ymm!(_mm256_clmulepi64_epi128::<HALVES>(self.0, other.0))
    }

    #[inline(always)]
    fn encrypt_round(self, key: Self) -> Self {
        ymm!(_mm256_aesenc_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn encrypt_last_round(self, key: Self) -> Self {
        ymm!(_mm256_aesenclast_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_round(self, key: Self) -> Self {
        ymm!(_mm256_aesdec_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_last_round(self, key: Self) -> Self {
        ymm!(_mm256_aesdeclast_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn pin(self) -> Self {
        ymm!(pin(self.0))
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn pin(mut value: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags)) };
    value
}
