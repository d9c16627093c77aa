//! AES-256-GMAC: the GCM tag of an empty plaintext (NIST SP 800-38D).
//!
//! Assembled from AES and GHASH, so that other kernels can hash the bytes that they are working on.

#[cfg(target_arch = "x86_64")]
pub mod clmul;
mod ghash;
#[cfg(test)]
mod tests;

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use zeroize::Zeroize;

pub use self::ghash::Ghash;
use crate::buffer::xor;
use crate::cipher::{Block, Nonce, Tag};
use crate::isa::Isa;

pub struct Gmac {
    aes: Box<Aes256Enc>,
    hash_key: ghash::Key,
}

impl Gmac {
    pub fn new(key: &[u8; 32], isa: Isa) -> Self {
        let aes = Box::new(Aes256Enc::new(key.into()));
        let mut block = Block::default();
        aes.encrypt_block((&mut block).into());
        let hash_key = ghash::Key::new(&block, isa);
        block.zeroize();
        Self { aes, hash_key }
    }

    pub fn start(&self) -> Ghash<'_> {
        self.hash_key.start()
    }

    /// The GCM tag, given the hash of this much associated data and then this much ciphertext.
    pub fn finish(
        &self,
        mut hash: Ghash,
        nonce: &Nonce,
        aad_len: usize,
        ciphertext_len: usize,
    ) -> Tag {
        hash.update(&(8 * ((aad_len as u128) << 64 | ciphertext_len as u128)).to_be_bytes());
        let mut tag = Tag::default();
        tag[..12].copy_from_slice(nonce);
        tag[15] = 1;
        self.aes.encrypt_block((&mut tag).into());
        xor(&mut tag, &hash.finish());
        tag
    }
}
