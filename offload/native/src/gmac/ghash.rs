//! The run-time choice between RustCrypto's GHASH and our own.

use std::marker::PhantomData;

use ghash::GHash;
use ghash::universal_hash::UniversalHash;

#[cfg(target_arch = "x86_64")]
use super::clmul;
use crate::cipher::Block;
use crate::isa::Isa;
#[cfg(target_arch = "x86_64")]
use crate::vector::Width;

pub enum Key {
    Library(Box<GHash>),
    #[cfg(target_arch = "x86_64")]
    Clmul(Box<clmul::Key>),
}

impl Key {
    pub fn new(key: &Block, isa: Isa) -> Self {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2(_) => {
                Width::widest(isa).map(|width| Self::Clmul(clmul::Key::new(key, width)))
            }
            _ => None,
        }
        .unwrap_or_else(|| Self::Library(Box::new(GHash::new(key.into()))))
    }

    pub fn start(&self) -> Ghash<'_> {
        match self {
            Self::Library(keyed) => Ghash::Library(GHash::clone(keyed), PhantomData),
            #[cfg(target_arch = "x86_64")]
            Self::Clmul(key) => Ghash::Clmul(clmul::State::new(key)),
        }
    }
}

/// A hash in progress.
pub enum Ghash<'a> {
    Library(GHash, PhantomData<&'a Key>),
    #[cfg(target_arch = "x86_64")]
    Clmul(clmul::State<'a>),
}

impl Ghash<'_> {
    /// Takes `data`, padded with zeros to whole blocks.
    pub fn update(&mut self, data: &[u8]) {
        match self {
            Self::Library(ghash, _) => ghash.update_padded(data),
            #[cfg(target_arch = "x86_64")]
            Self::Clmul(state) => state.update(data),
        }
    }

    pub fn finish(self) -> Block {
        match self {
            Self::Library(ghash, _) => ghash.finalize().into(),
            #[cfg(target_arch = "x86_64")]
            Self::Clmul(state) => state.finish(),
        }
    }
}
