//! One block to a register, with AES-NI and PCLMULQDQ.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Byte, Kernel, REVERSAL, Vector};
use crate::cipher::Block;

#[target_feature(enable = "avx2,aes,pclmulqdq")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Xmm>()
}

/// Only `vector` can name this, so that its methods are reached only under a `run`.
#[derive(Clone, Copy)]
pub struct Xmm(pub __m128i);

macro_rules! xmm {
    ($intrinsics:expr) => {
        // SAFETY: this runs only under a `run`, which requires the instructions. A load takes a
        // slice of the register's size, and needs no alignment.
        Xmm(unsafe { $intrinsics })
    };
}

impl Vector for Xmm {
    const BLOCKS: usize = 1;
    type Single = Xmm;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        xmm!(_mm_loadu_si128(bytes[..16].as_ptr().cast()))
    }

    #[inline(always)]
    fn store(self, out: &mut [impl Byte]) {
        // SAFETY: as in `load`. The slice has the 16 bytes that are written.
        unsafe { _mm_storeu_si128(out[..16].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn splat(block: &Block) -> Self {
        Self::load(block)
    }

    #[inline(always)]
    fn widen(first: Self) -> Self {
        first
    }

    #[inline(always)]
    fn sum(self) -> Self {
        self
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        xmm!(_mm_xor_si128(self.0, other.0))
    }

    #[inline(always)]
    fn reverse_bytes(self) -> Self {
        xmm!(_mm_shuffle_epi8(self.0, Self::splat(&REVERSAL).0))
    }

    #[inline(always)]
    fn swap_halves(self) -> Self {
        xmm!(_mm_shuffle_epi32::<0x4e>(self.0))
    }

    #[inline(always)]
    fn clmul<const HALVES: i32>(self, other: Self) -> Self {
        xmm!(_mm_clmulepi64_si128::<HALVES>(self.0, other.0))
    }

    #[inline(always)]
    fn encrypt_round(self, key: Self) -> Self {
        xmm!(_mm_aesenc_si128(self.0, key.0))
    }

    #[inline(always)]
    fn encrypt_last_round(self, key: Self) -> Self {
        xmm!(_mm_aesenclast_si128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_round(self, key: Self) -> Self {
        xmm!(_mm_aesdec_si128(self.0, key.0))
    }

    #[inline(always)]
    fn decrypt_last_round(self, key: Self) -> Self {
        xmm!(_mm_aesdeclast_si128(self.0, key.0))
    }

    #[inline(always)]
    fn pin(self) -> Self {
        xmm!(pin(self.0))
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn pin(mut value: __m128i) -> __m128i {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(xmm_reg) value, options(nomem, nostack, preserves_flags)) };
    value
}
