//! SEAL 3.0 with big-endian output and 4096 bytes of keystream for each index.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod keystream;
mod portable;
mod tables;
#[cfg(test)]
mod tests;
pub mod trial;

use crate::isa::Isa;
use tables::Tables;

/// Keystream bytes for each value of the index.
pub const L: usize = 4096;
/// Keystream comes in independent sub-blocks of this many bytes.
const SUB_BLOCK: usize = 1024;

pub struct Seal {
    tables: Tables,
    isa: Isa,
}

impl Seal {
    pub fn new(key: &[u8; 20], isa: Isa) -> Box<Self> {
        // Filled on the heap, since a move would leave behind a copy that nothing wipes.
        let mut seal = Box::new(Self {
            tables: Tables::EMPTY,
            isa,
        });
        seal.tables.fill(key);
        seal
    }

    /// XORs in the keystream of `index`, `index + 1` and so on, which must not pass `u32::MAX`.
    pub fn apply(&self, index: u32, data: &mut [u8]) {
        let first = u64::from(index) * (L / SUB_BLOCK) as u64;
        match self.isa {
            Isa::Portable => portable::apply(&self.tables, first, data),
            // SAFETY: this variant exists only where AVX2 was detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => unsafe { avx2::apply(&self.tables, first, data) },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => portable::apply(&self.tables, first, data),
        }
    }
}
