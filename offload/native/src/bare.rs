//! A suite's encryption without frames, for test vectors and benchmarks.

use std::mem::MaybeUninit;

use crate::buffer::Writer;
use crate::cipher::{Aead, Aes, Cipher, Nonce, Stream, Tag};
use crate::error::{Invalid, require};
use crate::frame::FRAME;
use crate::isa::Isa;
use crate::suite::Suite;
use crate::{pool, seal};

/// One message with its checked parameters.
pub struct Bare<'a> {
    suite: Suite,
    mode: Mode<'a>,
    data: &'a [u8],
}

enum Mode<'a> {
    Aead {
        aead: Aead,
        nonce: Nonce,
        aad: &'a [u8],
    },
    Cbc {
        aes: Aes,
        iv: [u8; 16],
    },
    Stream {
        stream: Stream,
        start: u64,
    },
}

impl<'a> Bare<'a> {
    /// `nonce` is the AEAD's nonce, CBC's IV, the first counter block of DES or SEAL's first index.
    pub fn new(
        suite: Suite,
        key: &[u8],
        nonce: &[u8],
        data: &'a [u8],
        aad: &'a [u8],
        isa: Isa,
    ) -> Result<Self, Invalid> {
        let mode = match Cipher::new(suite, key, isa)? {
            Cipher::Aead(aead) => Mode::Aead {
                aead,
                nonce: sized(nonce)?,
                aad,
            },
            _ if !aad.is_empty() => return Err(Invalid("the suite takes no associated data")),
            Cipher::Cbc(aes) => {
                require(data.len().is_multiple_of(16), "CBC takes whole blocks")?;
                Mode::Cbc {
                    aes,
                    iv: sized(nonce)?,
                }
            }
            Cipher::Stream(stream @ Stream::Des(_)) => Mode::Stream {
                stream,
                start: u64::from_be_bytes(sized(nonce)?),
            },
            Cipher::Stream(stream @ Stream::Seal(_)) => {
                let start = u32::from_be_bytes(sized(nonce)?).into();
                let end = start + data.len().div_ceil(seal::L) as u64;
                require(end <= 1 << 32, "SEAL's index would pass 0xffffffff")?;
                Mode::Stream { stream, start }
            }
        };
        Ok(Self { suite, mode, data })
    }

    pub fn output_len(&self) -> usize {
        match self.mode {
            Mode::Aead { .. } => self.data.len() + size_of::<Tag>(),
            _ => self.data.len(),
        }
    }

    /// Fills `out`, and panics unless it is `output_len` bytes. Only a keystream can use threads.
    pub fn encrypt(&self, out: &mut [MaybeUninit<u8>], threads: usize) -> Result<(), Invalid> {
        assert_eq!(out.len(), self.output_len());
        match &self.mode {
            Mode::Aead { aead, nonce, aad } => {
                let mut out = Writer::new(out);
                let tag = aead.seal(nonce, aad, out.push(self.data))?;
                out.push(&tag);
            }
            Mode::Cbc { aes, iv } => aes.encrypt_cbc(iv, Writer::new(out).push(self.data)),
            Mode::Stream { stream, start } => {
                let jobs = self
                    .data
                    .chunks(FRAME)
                    .zip(out.chunks_mut(FRAME))
                    .enumerate();
                let threads = self.suite.threads(self.data.len(), threads);
                pool::map(jobs, threads, |(index, (data, out))| {
                    stream.apply(*start, index * FRAME, Writer::new(out).push(data));
                });
            }
        }
        Ok(())
    }
}

/// Encrypts each frame of `data` as one message, whose nonce or IV is its number, and drops tags.
pub fn encrypt_frames(
    cipher: &Cipher,
    first: u64,
    data: &[u8],
    out: &mut [MaybeUninit<u8>],
    threads: usize,
) -> Result<(), Invalid> {
    assert_eq!(out.len(), data.len());
    let jobs = data.chunks(FRAME).zip(out.chunks_mut(FRAME)).enumerate();
    let results = pool::map(jobs, threads, |(index, (data, out))| {
        let number = (u128::from(first) + index as u128).to_be_bytes();
        let mut out = Writer::new(out);
        match cipher {
            Cipher::Aead(aead) => drop(aead.seal(&sized(&number[4..])?, &[], out.push(data))?),
            Cipher::Cbc(aes) => {
                require(data.len().is_multiple_of(16), "CBC takes whole blocks")?;
                aes.encrypt_cbc(&number, out.push(data));
            }
            Cipher::Stream(_) => return Err(Invalid("a keystream is one message")),
        }
        Ok(())
    });
    results.into_iter().collect()
}

fn sized<const N: usize>(nonce: &[u8]) -> Result<[u8; N], Invalid> {
    nonce
        .try_into()
        .map_err(|_| Invalid("the nonce has the wrong size for the suite"))
}
