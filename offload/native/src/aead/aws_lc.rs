//! The AEADs of AWS-LC, through its C interface, which can write to uninitialised memory.

use std::ptr::{NonNull, null};

use aws_lc_sys as lc;

use super::{Aead, Algorithm, Text};
use crate::cipher::{Nonce, TOO_LONG, Tag, WRONG_KEY_SIZE};
use crate::error::Invalid;

pub fn new(algorithm: Algorithm, key: &[u8]) -> Result<Box<dyn Aead>, Invalid> {
    // SAFETY: the first call, which detects the processor, may be repeated. The last one reads
    // `key` within its length, and refuses a wrong length.
    let context = unsafe {
        lc::CRYPTO_library_init();
        let algorithm = match algorithm {
            Algorithm::Aes128Gcm => lc::EVP_aead_aes_128_gcm(),
            Algorithm::Aes256Gcm => lc::EVP_aead_aes_256_gcm(),
            Algorithm::ChaCha20Poly1305 => lc::EVP_aead_chacha20_poly1305(),
        };
        lc::EVP_AEAD_CTX_new(algorithm, key.as_ptr(), key.len(), size_of::<Tag>())
    };
    Ok(Box::new(Context(
        NonNull::new(context).ok_or(WRONG_KEY_SIZE)?,
    )))
}

struct Context(NonNull<lc::EVP_AEAD_CTX>);

// SAFETY: the context is ours alone, and belongs to no thread.
unsafe impl Send for Context {}
// SAFETY: AWS-LC's `aead.h` allows concurrent sealing and opening with one context.
unsafe impl Sync for Context {}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context came from `EVP_AEAD_CTX_new`. Freeing it also wipes it.
        unsafe { lc::EVP_AEAD_CTX_free(self.0.as_ptr()) }
    }
}

impl Aead for Context {
    fn seal(&self, nonce: &Nonce, aad: &[u8], mut text: Text) -> Result<Tag, Invalid> {
        let (input, out, len) = text.pointers();
        let (mut tag, mut tag_len) = (Tag::default(), 0);
        // SAFETY: each pointer comes with its length, and the input is the output or apart from it.
        let status = unsafe {
            lc::EVP_AEAD_CTX_seal_scatter(
                self.0.as_ptr(),
                out,
                tag.as_mut_ptr(),
                &mut tag_len,
                tag.len(),
                nonce.as_ptr(),
                nonce.len(),
                input,
                len,
                null(),
                0,
                aad.as_ptr(),
                aad.len(),
            )
        };
        (status == 1 && tag_len == tag.len())
            .then_some(tag)
            .ok_or(TOO_LONG)
    }

    fn open(&self, nonce: &Nonce, aad: &[u8], mut text: Text, tag: &Tag) -> bool {
        let (input, out, len) = text.pointers();
        // SAFETY: as in `seal`.
        let status = unsafe {
            lc::EVP_AEAD_CTX_open_gather(
                self.0.as_ptr(),
                out,
                nonce.as_ptr(),
                nonce.len(),
                input,
                len,
                tag.as_ptr(),
                tag.len(),
                aad.as_ptr(),
                aad.len(),
            )
        };
        status == 1
    }
}
