//! The cipher suites: their numbers, their sizes and roughly what they cost.

use crate::error::Invalid;
use crate::frame::FRAME;
use crate::pool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Aes256Gcm,
    Aes128Gcm,
    Aes128Ccm,
    ChaCha20Poly1305,
    Aes128Cbc,
    Aes256Cbc,
    TripleDes,
    Seal,
}

impl Suite {
    /// The suite that a blob header names by `number`.
    pub fn numbered(number: u64) -> Result<Self, Invalid> {
        Ok(match number {
            1 => Self::Aes256Gcm,
            2 => Self::Aes128Gcm,
            3 => Self::Aes128Ccm,
            4 => Self::ChaCha20Poly1305,
            5 => Self::Aes128Cbc,
            6 => Self::Aes256Cbc,
            7 => Self::TripleDes,
            8 => Self::Seal,
            _ => return Err(Invalid("unknown suite")),
        })
    }

    pub fn key_len(self) -> usize {
        match self {
            Self::Aes128Gcm | Self::Aes128Ccm | Self::Aes128Cbc => 16,
            Self::Seal => 20,
            Self::TripleDes => 24,
            Self::Aes256Gcm | Self::ChaCha20Poly1305 | Self::Aes256Cbc => 32,
        }
    }

    pub fn ciphertext_len(self, plaintext_len: usize) -> usize {
        match self {
            Self::Aes128Cbc | Self::Aes256Cbc => plaintext_len.next_multiple_of(16),
            _ => plaintext_len,
        }
    }

    /// About how many microseconds one core of a recent x86-64 server spends on `len` bytes.
    /// It decides only whether to wake other cores and whether to release the GIL.
    pub fn micros(self, len: usize) -> usize {
        len / match self {
            Self::Aes256Gcm | Self::Aes128Gcm => 5000,
            Self::ChaCha20Poly1305 | Self::Seal => 1500,
            // Frames of these go in step, but a frame alone is serial.
            Self::Aes128Cbc | Self::Aes256Cbc | Self::Aes128Ccm if len <= FRAME => 1000,
            Self::Aes128Cbc | Self::Aes256Cbc | Self::Aes128Ccm => 2500,
            Self::TripleDes => 600,
        }
    }

    /// How many cores, of at most `limit`, pay their way on `len` bytes.
    pub fn threads(self, len: usize, limit: usize) -> usize {
        pool::threads_for(self.micros(len), limit)
    }
}
