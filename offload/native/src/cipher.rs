//! Each suite's cipher under one key, in one of three shapes. All of them work in place.

use aes::cipher::consts::{U12, U16};
use aes::cipher::{BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, KeyInit};
use aes::{Aes128, Aes128Enc, Aes256, Block};
use ccm::{AeadInOut, Ccm};
use ring::aead::{self, Aad, LessSafeKey, UnboundKey};

use crate::des::{self, Des};
use crate::error::Invalid;
use crate::isa::Isa;
use crate::seal::{self, Seal};
use crate::suite::Suite;

pub type Nonce = [u8; 12];
pub type Tag = [u8; 16];

pub const WRONG_KEY_SIZE: Invalid = Invalid("the key has the wrong size for the suite");

pub enum Cipher {
    Aead(Aead),
    Cbc(Aes),
    Stream(Stream),
}

impl Cipher {
    /// Takes a key of the suite's length or, for `TripleDes`, a single DES key.
    pub fn new(suite: Suite, key: &[u8], isa: Isa) -> Result<Self, Invalid> {
        if key.len() != suite.key_len() && (suite, key.len()) != (Suite::TripleDes, 8) {
            return Err(WRONG_KEY_SIZE);
        }
        Ok(match suite {
            Suite::Aes256Gcm => Self::Aead(Aead::ring(&aead::AES_256_GCM, key)?),
            Suite::Aes128Gcm => Self::Aead(Aead::ring(&aead::AES_128_GCM, key)?),
            Suite::ChaCha20Poly1305 => Self::Aead(Aead::ring(&aead::CHACHA20_POLY1305, key)?),
            Suite::Aes128Ccm => Self::Aead(Aead::Ccm(keyed(key)?)),
            Suite::Aes128Cbc | Suite::Aes256Cbc => Self::Cbc(Aes::new(key)?),
            Suite::TripleDes => Self::Stream(Stream::Des(Des::new(key.as_chunks().0, isa))),
            Suite::Seal => {
                let key = key.try_into().map_err(|_| WRONG_KEY_SIZE)?;
                Self::Stream(Stream::Seal(Seal::new(key, isa)))
            }
        })
    }
}

fn keyed<C: KeyInit>(key: &[u8]) -> Result<Box<C>, Invalid> {
    C::new_from_slice(key)
        .map(Box::new)
        .map_err(|_| WRONG_KEY_SIZE)
}

pub enum Aead {
    Ring(Box<LessSafeKey>),
    Ccm(Box<Ccm<Aes128Enc, U16, U12>>),
}

impl Aead {
    fn ring(algorithm: &'static aead::Algorithm, key: &[u8]) -> Result<Self, Invalid> {
        let key = UnboundKey::new(algorithm, key).map_err(|_| WRONG_KEY_SIZE)?;
        Ok(Self::Ring(Box::new(LessSafeKey::new(key))))
    }

    /// Fails only past the mode's length limit, of which the lowest is CCM's 16 MiB.
    pub fn seal(&self, nonce: &Nonce, aad: &[u8], data: &mut [u8]) -> Result<Tag, Invalid> {
        match self {
            Self::Ring(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(*nonce);
                let tag = key.seal_in_place_separate_tag(nonce, Aad::from(aad), data);
                tag.ok().and_then(|tag| tag.as_ref().try_into().ok())
            }
            Self::Ccm(ccm) => ccm
                .encrypt_inout_detached(nonce.into(), aad, data.into())
                .ok()
                .map(Tag::from),
        }
        .ok_or(Invalid("the data is too long for the suite"))
    }

    /// Returns whether the tag is right. If not, `data` holds nothing of use.
    #[must_use]
    pub fn open(&self, nonce: &Nonce, aad: &[u8], data: &mut [u8], tag: &Tag) -> bool {
        match self {
            Self::Ring(key) => {
                let nonce = aead::Nonce::assume_unique_for_key(*nonce);
                key.open_in_place_separate_tag(nonce, Aad::from(aad), (*tag).into(), data, 0..)
                    .is_ok()
            }
            Self::Ccm(ccm) => ccm
                .decrypt_inout_detached(nonce.into(), aad, data.into(), tag.into())
                .is_ok(),
        }
    }
}

/// AES with either key size. The CBC methods take whole blocks.
pub enum Aes {
    Bits128(Box<Aes128>),
    Bits256(Box<Aes256>),
}

impl Aes {
    pub fn new(key: &[u8]) -> Result<Self, Invalid> {
        match key.len() {
            16 => keyed(key).map(Self::Bits128),
            _ => keyed(key).map(Self::Bits256),
        }
    }

    pub fn encrypt_block(&self, block: &mut [u8; 16]) {
        match self {
            Self::Bits128(aes) => aes.encrypt_block(block.into()),
            Self::Bits256(aes) => aes.encrypt_block(block.into()),
        }
    }

    pub fn encrypt_cbc(&self, iv: &[u8; 16], data: &mut [u8]) {
        let (iv, blocks) = (iv.into(), Block::slice_as_chunks_mut(data).0);
        match self {
            Self::Bits128(aes) => cbc::Encryptor::inner_iv_init(&**aes, iv).encrypt_blocks(blocks),
            Self::Bits256(aes) => cbc::Encryptor::inner_iv_init(&**aes, iv).encrypt_blocks(blocks),
        }
    }

    pub fn decrypt_cbc(&self, iv: &[u8; 16], data: &mut [u8]) {
        let (iv, blocks) = (iv.into(), Block::slice_as_chunks_mut(data).0);
        match self {
            Self::Bits128(aes) => cbc::Decryptor::inner_iv_init(&**aes, iv).decrypt_blocks(blocks),
            Self::Bits256(aes) => cbc::Decryptor::inner_iv_init(&**aes, iv).decrypt_blocks(blocks),
        }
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
