//! DES and three-key 3-DES (EDE) in counter mode, bitsliced.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bitslice;
mod circuits;
#[cfg(all(test, target_arch = "x86_64"))]
mod emulated;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod schedule;
#[cfg(target_arch = "x86_64")]
mod ternary_circuits;
#[cfg(test)]
mod tests;

use crate::isa::Isa;
use schedule::Schedule;

pub const BLOCK: usize = 8;

pub struct Des {
    schedule: Schedule,
    isa: Isa,
}

impl Des {
    /// One key gives DES and three give 3-DES. Parity bits are ignored.
    pub fn new(keys: &[[u8; 8]], isa: Isa) -> Self {
        Self {
            schedule: Schedule::new(keys),
            isa,
        }
    }

    /// XORs in the encryptions of `counter`, `counter + 1` and so on, modulo 2^64.
    pub fn apply(&self, counter: u64, data: &mut [u8]) {
        match self.isa {
            Isa::Portable => portable::apply(&self.schedule, counter, data),
            #[cfg(all(test, target_arch = "x86_64"))]
            Isa::Avx2(cpu) if cpu.emulates_avx512() => {
                emulated::apply(&self.schedule, counter, data)
            }
            // SAFETY: the guard has seen AVX-512.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(cpu) if cpu.has_avx512() => unsafe {
                avx512::apply(&self.schedule, counter, data)
            },
            // SAFETY: this variant exists only where AVX2 was detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => unsafe { avx2::apply(&self.schedule, counter, data) },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => neon::apply(&self.schedule, counter, data),
        }
    }
}
