//! AES-256-GMAC: the GCM tag of an empty plaintext (NIST SP 800-38D).
//!
//! Assembled from AES and GHASH, because `ring` hashes associated data one block at a time, at
//! less than half the speed.

mod hash;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
#[cfg(target_arch = "x86_64")]
mod vpclmul;

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use zeroize::Zeroize;

use self::hash::Hash;
use crate::buffer::xor;
use crate::cipher::{Nonce, Tag};
use crate::isa::Isa;

type Block = [u8; 16];

pub struct Gmac {
    aes: Aes256Enc,
    ghash: Hash,
}

impl Gmac {
    pub fn new(key: &[u8; 32], isa: Isa) -> Self {
        let aes = Aes256Enc::new(key.into());
        let mut hash_key = aes::Block::default();
        aes.encrypt_block(&mut hash_key);
        let ghash = Hash::new(hash_key.as_ref(), isa);
        hash_key.zeroize();
        Self { aes, ghash }
    }

    /// The tag for the associated data `header | body`.
    pub fn tag(&self, nonce: &Nonce, header: &[u8; 16], body: &[u8]) -> Tag {
        let bits = 8 * (header.len() + body.len()) as u128;
        let hash = self.ghash.of(&[header, body, &(bits << 64).to_be_bytes()]);
        self.encrypt(nonce, hash)
    }

    /// The GCM tag of `ciphertext`, with no associated data.
    pub fn tag_of_ciphertext(&self, nonce: &Nonce, ciphertext: &[u8]) -> Tag {
        let bits = 8 * ciphertext.len() as u128;
        self.encrypt(nonce, self.ghash.of(&[ciphertext, &bits.to_be_bytes()]))
    }

    fn encrypt(&self, nonce: &Nonce, hash: Block) -> Tag {
        let mut tag = aes::Block::default();
        tag[..12].copy_from_slice(nonce);
        tag[15] = 1;
        self.aes.encrypt_block(&mut tag);
        xor(&mut tag, &hash);
        tag.into()
    }
}
