//! An AVX-512 register as four narrow ones, so that the tests run the kernels at that width on
//! processors without AVX-512.

use std::array::from_fn;

use super::xmm::Xmm;
use super::{Byte, Kernel, Vector};
use crate::cipher::Block;

#[target_feature(enable = "avx2,aes,pclmulqdq")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Emulated>()
}

#[derive(Clone, Copy)]
struct Emulated([Xmm; 4]);

impl Emulated {
    #[inline(never)]
    fn zip(self, other: Self, operation: fn(Xmm, Xmm) -> Xmm) -> Self {
        Self(from_fn(|block| operation(self.0[block], other.0[block])))
    }
}

impl Vector for Emulated {
    const BLOCKS: usize = 4;
    type Single = Xmm;

    fn load(bytes: &[u8]) -> Self {
        Self(from_fn(|block| Xmm::load(&bytes[16 * block..])))
    }

    fn store(self, out: &mut [impl Byte]) {
        for (index, block) in self.0.into_iter().enumerate() {
            block.store(&mut out[16 * index..]);
        }
    }

    fn splat(block: &Block) -> Self {
        Self([Xmm::splat(block); 4])
    }

    fn widen(first: Xmm) -> Self {
        Self([first, Xmm::zero(), Xmm::zero(), Xmm::zero()])
    }

    fn sum(self) -> Xmm {
        self.0.into_iter().fold(Xmm::zero(), Xmm::xor)
    }

    fn xor(self, other: Self) -> Self {
        self.zip(other, Xmm::xor)
    }

    fn reverse_bytes(self) -> Self {
        Self(self.0.map(Xmm::reverse_bytes))
    }

    fn swap_halves(self) -> Self {
        Self(self.0.map(Xmm::swap_halves))
    }

    fn clmul<const HALVES: i32>(self, other: Self) -> Self {
        self.zip(other, Xmm::clmul::<HALVES>)
    }

    fn encrypt_round(self, key: Self) -> Self {
        self.zip(key, Xmm::encrypt_round)
    }

    fn encrypt_last_round(self, key: Self) -> Self {
        self.zip(key, Xmm::encrypt_last_round)
    }

    fn decrypt_round(self, key: Self) -> Self {
        self.zip(key, Xmm::decrypt_round)
    }

    fn decrypt_last_round(self, key: Self) -> Self {
        self.zip(key, Xmm::decrypt_last_round)
    }

    fn pin(self) -> Self {
        self
    }
}
