//! AES-256-GMAC: the GCM tag of an empty plaintext (NIST SP 800-38D).
//!
//! Assembled from RustCrypto's AES and GHASH, because `ring` hashes associated data one block at
//! a time, at less than half the speed.

use aes::Aes256Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use zeroize::Zeroize;

use crate::buffer::xor;
use crate::cipher::{Nonce, Tag};

pub struct Gmac {
    aes: Aes256Enc,
    ghash: GHash,
}

impl Gmac {
    pub fn new(key: &[u8; 32]) -> Self {
        let aes = Aes256Enc::new(key.into());
        let mut hash_key = aes::Block::default();
        aes.encrypt_block(&mut hash_key);
        let ghash = GHash::new(&hash_key);
        hash_key.zeroize();
        Self { aes, ghash }
    }

    /// The tag for the associated data `header | body`.
    pub fn tag(&self, nonce: &Nonce, header: &[u8; 16], body: &[u8]) -> Tag {
        let bits = 8 * (header.len() + body.len()) as u128;
        let mut ghash = self.ghash.clone();
        ghash.update_padded(header);
        ghash.update_padded(body);
        ghash.update_padded(&(bits << 64).to_be_bytes());

        let mut tag = aes::Block::default();
        tag[..12].copy_from_slice(nonce);
        tag[15] = 1;
        self.aes.encrypt_block(&mut tag);
        xor(&mut tag, &ghash.finalize());
        tag.into()
    }
}
