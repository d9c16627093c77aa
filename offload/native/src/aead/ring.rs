//! The AEADs of `ring`, which works only in place.

use ring::aead::{self, Aad, LessSafeKey, UnboundKey};

use super::{Aead, Algorithm, Text};
use crate::buffer::Writer;
use crate::cipher::{Nonce, TOO_LONG, Tag, WRONG_KEY_SIZE};
use crate::error::Invalid;

pub fn new(algorithm: Algorithm, key: &[u8]) -> Result<Box<dyn Aead>, Invalid> {
    let algorithm = match algorithm {
        Algorithm::Aes128Gcm => &aead::AES_128_GCM,
        Algorithm::Aes256Gcm => &aead::AES_256_GCM,
        Algorithm::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
    };
    let key = UnboundKey::new(algorithm, key).map_err(|_| WRONG_KEY_SIZE)?;
    Ok(Box::new(LessSafeKey::new(key)))
}

fn in_place(text: Text<'_>) -> &mut [u8] {
    match text {
        Text::InPlace(data) => data,
        Text::OutOfPlace(input, out) => Writer::copy(input, out),
    }
}

impl Aead for LessSafeKey {
    fn seal(&self, nonce: &Nonce, aad: &[u8], text: Text) -> Result<Tag, Invalid> {
        let nonce = aead::Nonce::assume_unique_for_key(*nonce);
        let tag = self.seal_in_place_separate_tag(nonce, Aad::from(aad), in_place(text));
        tag.ok()
            .and_then(|tag| tag.as_ref().try_into().ok())
            .ok_or(TOO_LONG)
    }

    fn open(&self, nonce: &Nonce, aad: &[u8], text: Text, tag: &Tag) -> bool {
        let nonce = aead::Nonce::assume_unique_for_key(*nonce);
        self.open_in_place_separate_tag(nonce, Aad::from(aad), (*tag).into(), in_place(text), 0..)
            .is_ok()
    }

    fn copies(&self) -> bool {
        true
    }
}
