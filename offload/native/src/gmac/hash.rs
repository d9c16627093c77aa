//! The run-time choice between RustCrypto's GHASH and our own.

use ghash::GHash;
use ghash::universal_hash::UniversalHash;

use super::Block;
#[cfg(target_arch = "x86_64")]
use super::vpclmul;
use crate::isa::Isa;

#[allow(clippy::large_enum_variant, reason = "an epoch boxes its whole GMAC")]
pub enum Hash {
    Library(GHash),
    #[cfg(target_arch = "x86_64")]
    Vpclmul(vpclmul::Key),
}

impl Hash {
    pub fn new(key: &Block, isa: Isa) -> Self {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(detected) if detected.has_vpclmulqdq() => {
                // SAFETY: `detected` proves AVX2, and the guard both carry-less multiplications.
                Self::Vpclmul(unsafe { vpclmul::Key::new(key) })
            }
            _ => Self::Library(GHash::new(key.into())),
        }
    }

    /// The GHASH of `parts`, each padded with zeros to whole blocks.
    pub fn of(&self, parts: &[&[u8]]) -> Block {
        match self {
            Self::Library(keyed) => {
                let mut ghash = keyed.clone();
                for part in parts {
                    ghash.update_padded(part);
                }
                ghash.finalize().into()
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: making the key needed the same instructions.
            Self::Vpclmul(key) => unsafe { key.hash(parts) },
        }
    }
}
