//! Vector registers of 16-byte blocks, for the kernels of AES and GHASH on x86-64.
//!
//! A kernel is written once, over `Vector`. A file for each register width implements that trait,
//! and `Width` chooses among them. Everything in a kernel is inlined, to be compiled with the
//! instruction set of its caller. A closure would not inherit that set, so kernels use none.

#[cfg(test)]
mod emulated;
mod xmm;
mod ymm;
mod zmm;

use std::mem::MaybeUninit;

use crate::cipher::Block;
use crate::isa::Isa;

/// Vectors that a kernel takes at a time. Eight cover the latency of an AES round, and leave half
/// of AVX2's registers for GHASH.
pub const GROUP: usize = 8;
/// Blocks in a group of the widest vectors.
pub const MAX_GROUP_BLOCKS: usize = 4 * GROUP;

/// The byte shuffle that reverses a block.
const REVERSAL: Block = [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0];

/// A type of one byte that may be given any value.
pub trait Byte {}
impl Byte for u8 {}
impl Byte for MaybeUninit<u8> {}

/// Some blocks side by side. Unless it says otherwise, an operation works on each block alone.
pub trait Vector: Copy {
    const BLOCKS: usize;
    const BYTES: usize = Self::BLOCKS * size_of::<Block>();
    /// A vector of one block.
    type Single: Vector;

    /// Reads the start of `bytes`.
    fn load(bytes: &[u8]) -> Self;
    /// Writes the start of `out`.
    fn store(self, out: &mut [impl Byte]);
    fn splat(block: &Block) -> Self;
    /// `first`, followed by zeros.
    fn widen(first: Self::Single) -> Self;
    /// The XOR of all the blocks.
    fn sum(self) -> Self::Single;
    fn xor(self, other: Self) -> Self;
    fn reverse_bytes(self) -> Self;
    fn swap_halves(self) -> Self;
    /// The carry-less product of the low halves for 0x00, or of the high halves for 0x11.
    fn clmul<const HALVES: i32>(self, other: Self) -> Self;
    fn encrypt_round(self, key: Self) -> Self;
    fn encrypt_last_round(self, key: Self) -> Self;
    fn decrypt_round(self, key: Self) -> Self;
    fn decrypt_last_round(self, key: Self) -> Self;
    /// Has the value computed by this point. Left alone, the compiler regroups a long sum so that
    /// all its terms are alive at once, and spills them.
    fn pin(self) -> Self;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(&[0; 16])
    }
}

pub trait Kernel {
    type Output;

    fn run<V: Vector>(self) -> Self::Output;
}

/// A register width for which the processor has AES rounds and carry-less multiplication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(Register);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Register {
    Xmm,
    Ymm,
    Zmm,
    #[cfg(test)]
    Emulated,
}

impl Width {
    pub fn widest(isa: Isa) -> Option<Self> {
        let Isa::Avx2(cpu) = isa else { return None };
        let register = match (cpu.has_vaes(), cpu.has_avx512()) {
            #[cfg(test)]
            _ if cpu.emulates_avx512() => Register::Emulated,
            (true, true) => Register::Zmm,
            (true, false) => Register::Ymm,
            (false, _) => Register::Xmm,
        };
        cpu.has_aes().then_some(Self(register))
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: `widest` has seen the instruction sets that each register needs.
        unsafe {
            match self.0 {
                Register::Xmm => xmm::run(kernel),
                Register::Ymm => ymm::run(kernel),
                Register::Zmm => zmm::run(kernel),
                #[cfg(test)]
                Register::Emulated => emulated::run(kernel),
            }
        }
    }

    /// Runs a kernel that takes one block to a register.
    pub fn run_narrow<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: every width has the instruction sets of the narrowest.
        unsafe { xmm::run(kernel) }
    }
}

/// How far ahead to ask for memory. The processor's own prefetcher stops at each page.
pub const AHEAD: usize = 8192;

/// Asks for as much memory as `group` has, from `distance` bytes after its start.
///
/// It goes to the L2 cache, which is faster than a prefetch into L1 when several streams are cold.
#[inline(always)]
pub fn prefetch(group: &[impl Byte], distance: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    const CACHE_LINE: usize = 64;
    for line in 0..group.len() / CACHE_LINE {
        let address = group.as_ptr().wrapping_add(distance + line * CACHE_LINE);
        // SAFETY: every x86-64 has the instruction, which never faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }
}
