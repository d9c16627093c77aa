//! Key derivation, and AES-256-GCM under a key that is used once, for small records.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, KeyType, Salt};

use crate::error::Invalid;

struct Length(usize);

impl KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

/// HKDF-SHA-256.
pub fn derive(key: &[u8], salt: &[u8], info: &[u8], size: usize) -> Result<Vec<u8>, Invalid> {
    let too_long = |_| Invalid("HKDF gives at most 8,160 bytes");
    let (secret, info) = (Salt::new(HKDF_SHA256, salt).extract(key), [info]);
    let expanded = secret.expand(&info, Length(size)).map_err(too_long)?;
    let mut out = vec![0; size];
    expanded.fill(&mut out).map_err(too_long)?;
    Ok(out)
}

/// A key that is derived with a salt of its own, and so can do with a nonce of zeros.
pub struct OneTimeKey(LessSafeKey);

impl OneTimeKey {
    pub fn new(key: &[u8], salt: &[u8], info: &[u8]) -> Self {
        let (secret, info) = (Salt::new(HKDF_SHA256, salt).extract(key), [info]);
        let expanded = secret.expand(&info, &AES_256_GCM);
        Self(LessSafeKey::new(
            expanded.expect("32 bytes are few enough").into(),
        ))
    }

    pub fn seal(self, plaintext: &[u8], bound_to: &[u8]) -> Result<Vec<u8>, Invalid> {
        let mut body = Vec::with_capacity(plaintext.len() + AES_256_GCM.tag_len());
        body.extend_from_slice(plaintext);
        self.0
            .seal_in_place_append_tag(zeros(), Aad::from(bound_to), &mut body)
            .map_err(|_| Invalid("the record is too long for GCM"))?;
        Ok(body)
    }

    /// Gives the plaintext, which takes the front of `body`, if the tag is right.
    pub fn open<'a>(self, body: &'a mut [u8], bound_to: &[u8]) -> Option<&'a [u8]> {
        Some(
            self.0
                .open_in_place(zeros(), Aad::from(bound_to), body)
                .ok()?,
        )
    }
}

fn zeros() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}
