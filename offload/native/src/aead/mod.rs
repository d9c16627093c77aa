//! AES-GCM and ChaCha20-Poly1305, from the library that has the widest path for the processor.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod aws_lc;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod openssl;
mod ring;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod tests;

use std::mem::MaybeUninit;

use crate::cipher::{Nonce, Tag};
use crate::error::Invalid;
use crate::isa::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

/// A message, and where its encryption or decryption goes.
pub enum Text<'a> {
    InPlace(&'a mut [u8]),
    /// An input, and room for as many bytes.
    OutOfPlace(&'a [u8], &'a mut [MaybeUninit<u8>]),
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
impl Text<'_> {
    /// The input, the output and their length, as a C library takes them.
    fn pointers(&mut self) -> (*const u8, *mut u8, usize) {
        match self {
            Self::InPlace(data) => {
                let start = data.as_mut_ptr();
                (start, start, data.len())
            }
            Self::OutOfPlace(input, out) => {
                assert_eq!(input.len(), out.len());
                (input.as_ptr(), out.as_mut_ptr().cast(), input.len())
            }
        }
    }
}

/// An algorithm under one key. A call that succeeds has written the whole output.
pub trait Aead: Send + Sync {
    /// Fails only past the mode's length limit.
    fn seal(&self, nonce: &Nonce, aad: &[u8], text: Text) -> Result<Tag, Invalid>;

    /// Returns whether the tag is right. If not, the output holds nothing of use.
    #[must_use]
    fn open(&self, nonce: &Nonce, aad: &[u8], text: Text, tag: &Tag) -> bool;

    /// Whether `Text::OutOfPlace` costs a copy.
    fn copies(&self) -> bool {
        false
    }
}

pub fn new(algorithm: Algorithm, key: &[u8], isa: Isa) -> Result<Box<dyn Aead>, Invalid> {
    match isa {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        Isa::Avx2(cpu) if cpu.has_aes() => {
            let has_avx512 = cpu.has_avx512();
            #[cfg(test)]
            let has_avx512 = has_avx512 || cpu.emulates_avx512();
            match library_for(algorithm, cpu.has_vaes(), has_avx512) {
                Library::Ring => ring::new(algorithm, key),
                Library::AwsLc => aws_lc::new(algorithm, key),
                Library::OpenSsl => {
                    openssl::chacha20_poly1305(key).map_or_else(|| aws_lc::new(algorithm, key), Ok)
                }
            }
        }
        _ => ring::new(algorithm, key),
    }
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[derive(Debug, PartialEq, Eq)]
enum Library {
    Ring,
    AwsLc,
    OpenSsl,
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn library_for(algorithm: Algorithm, has_vaes: bool, has_avx512: bool) -> Library {
    match algorithm {
        // Only OpenSSL has AVX-512 for ChaCha20 and for Poly1305.
        Algorithm::ChaCha20Poly1305 if has_avx512 => Library::OpenSsl,
        // Only ring has VAES in 256-bit registers, which more than repays its copy.
        Algorithm::Aes128Gcm | Algorithm::Aes256Gcm if has_vaes && !has_avx512 => Library::Ring,
        _ => Library::AwsLc,
    }
}
