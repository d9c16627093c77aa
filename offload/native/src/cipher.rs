//! Each suite's cipher under one key, in one of four shapes.

use crate::aead::{self, Aead, Algorithm};
use crate::aes::Aes;
use crate::ccm::Ccm;
use crate::des::{self, Des};
use crate::error::Invalid;
use crate::isa::Isa;
use crate::seal::{self, Seal};
use crate::suite::Suite;

pub type Block = [u8; 16];
pub type Nonce = [u8; 12];
pub type Tag = [u8; 16];

pub const WRONG_KEY_SIZE: Invalid = Invalid("the key has the wrong size for the suite");
pub const TOO_LONG: Invalid = Invalid("the data is too long for the suite");

pub enum Cipher {
    Aead(Box<dyn Aead>),
    Ccm(Ccm),
    Cbc(Aes),
    Stream(Stream),
}

impl Cipher {
    /// Takes a key of the suite's length or, for `TripleDes`, a single DES key.
    pub fn new(suite: Suite, key: &[u8], isa: Isa) -> Result<Self, Invalid> {
        if key.len() != suite.key_len() && (suite, key.len()) != (Suite::TripleDes, 8) {
            return Err(WRONG_KEY_SIZE);
        }
        let aead = |algorithm| aead::new(algorithm, key, isa).map(Self::Aead);
        Ok(match suite {
            Suite::Aes256Gcm => aead(Algorithm::Aes256Gcm)?,
            Suite::Aes128Gcm => aead(Algorithm::Aes128Gcm)?,
            Suite::ChaCha20Poly1305 => aead(Algorithm::ChaCha20Poly1305)?,
            Suite::Aes128Ccm => Self::Ccm(Ccm(Aes::new(key, isa)?)),
            Suite::Aes128Cbc | Suite::Aes256Cbc => Self::Cbc(Aes::new(key, isa)?),
            Suite::TripleDes => Self::Stream(Stream::Des(Des::new(key.as_chunks().0, isa))),
            Suite::Seal => {
                let key = key.try_into().map_err(|_| WRONG_KEY_SIZE)?;
                Self::Stream(Stream::Seal(Seal::new(key, isa)))
            }
        })
    }
}

/// A keystream that can be entered anywhere.
pub enum Stream {
    Des(Des),
    Seal(Box<Seal>),
}

impl Stream {
    /// XORs in the keystream that begins at the counter or index `start`, from `offset` bytes
    /// along. The offset is a multiple of the frame size.
    pub fn apply(&self, start: u64, offset: usize, data: &mut [u8]) {
        match self {
            Self::Des(des) => des.apply(start.wrapping_add((offset / des::BLOCK) as u64), data),
            Self::Seal(seal) => seal.apply(start as u32 + (offset / seal::L) as u32, data),
        }
    }
}
