//! Four blocks to an AVX-512 register, with VAES and VPCLMULQDQ.

use std::arch::asm;
use std::arch::x86_64::*;

use super::xmm::Xmm;
use super::{Byte, Kernel, REVERSAL, Vector};
use crate::cipher::Block;

#[target_feature(enable = "avx512f,avx512bw,aes,pclmulqdq,vaes,vpclmulqdq")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Zmm>()
}

/// Private, so that its methods are reached only through `run`.
#[derive(Clone, Copy)]
struct Zmm(__m512i);

macro_rules! zmm {
    ($intrinsics:expr) => {
        // SAFETY: this runs only under `run`, which requires the instructions. A load takes a
        // slice of the register's size, and needs no alignment.
        Zmm(unsafe { $intrinsics })
    };
}

impl Vector for Zmm {
    const BLOCKS: usize = 4;
    type Single = Xmm;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        zmm!(_mm512_loadu_si512(bytes[..64].as_ptr().cast()))
    }

    #[inline(always)]
    fn store(self, out: &mut [impl Byte]) {
        // SAFETY: as in `load`. The slice has the 64 bytes that are written.
        unsafe { _mm512_storeu_si512(out[..64].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn splat(block: &Block) -> Self {
        zmm!(_mm512_broadcast_i32x4(Xmm::load(block).0))
    }

    #[inline(always)]
    fn widen(first: Xmm) -> Self {
        zmm!(_mm512_zextsi128_si512(first.0))
    }

    #[inline(always)]
    fn sum(self) -> Xmm {
        // SAFETY: this runs only under `run`, which requires the instructions.
        Xmm(unsafe {
            let pair = _mm256_xor_si256(
                _mm512_castsi512_si256(self.0),
                _mm512_extracti64x4_epi64::<1>(self.0),
            );
            _mm_xor_si128(
                _mm256_castsi256_si128(pair),
                _mm256_extracti128_si256::<1>(pair),
            )
        })
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        zmm!(_mm512_xor_si512(self.0, other.0))
    }

    #[inline(always)]
    fn reverse_bytes(self) -> Self {
        zmm!(_mm512_shuffle_epi8(self.0, Self::splat(&REVERSAL).0))
    }

    #[inline(always)]
    fn swap_halves(self) -> Self {
        zmm!(_mm512_shuffle_epi32::<0x4e>(self.0))
    }

    #[inline(always)]
    fn clmul<const HALVES: i32>(self, other: Self) -> Self {
        zmm!(_mm512_clmulepi64_epi128::<HALVES>(self.0, other.0))
    }

    #[inline(always)]
    fn encrypt_round(self, key: Self) -> Self {
        zmm!(_mm512_aesenc_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn encrypt_last_round(self, key: Self) -> Self {
        zmm!(_mm512_aesenclast_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_round(self, key: Self) -> Self {
        zmm!(_mm512_aesdec_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_last_round(self, key: Self) -> Self {
        zmm!(_mm512_aesdeclast_epi128(self.0, key.0))
    }

    #[inline(always)]
    fn pin(self) -> Self {
        zmm!(pin(self.0))
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn pin(mut value: __m512i) -> __m512i {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(zmm_reg) value, options(nomem, nostack, preserves_flags)) };
    value
}
