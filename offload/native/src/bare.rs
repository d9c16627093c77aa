//! A suite's encryption without frames, for test vectors and benchmarks.

use std::mem::MaybeUninit;

use crate::aead::{Aead, Text};
use crate::aes::{self, Aes, Lane};
use crate::buffer::Writer;
use crate::ccm::{Ccm, Message};
use crate::cipher::{Cipher, Nonce, Stream, Tag};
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
        aead: Box<dyn Aead>,
        nonce: Nonce,
        aad: &'a [u8],
    },
    Ccm {
        ccm: Ccm,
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
            Cipher::Ccm(ccm) => Mode::Ccm {
                ccm,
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
            Mode::Aead { .. } | Mode::Ccm { .. } => self.data.len() + size_of::<Tag>(),
            _ => self.data.len(),
        }
    }

    /// Fills `out`, and panics unless it is `output_len` bytes. Only a keystream can use threads.
    pub fn encrypt(&self, out: &mut [MaybeUninit<u8>], threads: usize) -> Result<(), Invalid> {
        assert_eq!(out.len(), self.output_len());
        let (out, tag) = out.split_at_mut(self.data.len());
        match &self.mode {
            Mode::Aead { aead, nonce, aad } => {
                Writer::copy(
                    &aead.seal(nonce, aad, Text::OutOfPlace(self.data, out))?,
                    tag,
                );
            }
            Mode::Ccm { ccm, nonce, aad } => {
                let message = Message::new(*nonce, aad, Writer::copy(self.data, out))?;
                Writer::copy(&ccm.encrypt(&mut [message])[0], tag);
            }
            Mode::Cbc { aes, iv } => {
                aes.encrypt_cbc(&mut [Lane::new(*iv, Writer::copy(self.data, out))])
            }
            Mode::Stream { stream, start } => {
                let jobs = self
                    .data
                    .chunks(FRAME)
                    .zip(out.chunks_mut(FRAME))
                    .enumerate();
                let threads = self.suite.threads(self.data.len(), threads);
                pool::map(jobs, threads, |(index, (data, out))| {
                    stream.apply(*start, index * FRAME, Writer::copy(data, out));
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
    let lanes = match cipher {
        Cipher::Aead(_) => 1,
        Cipher::Ccm(_) => aes::LANES,
        Cipher::Cbc(_) if data.len().is_multiple_of(16) => aes::LANES,
        Cipher::Cbc(_) => return Err(Invalid("CBC takes whole blocks")),
        Cipher::Stream(_) => return Err(Invalid("a keystream is one message")),
    };
    let numbers = (u128::from(first)..).map(u128::to_be_bytes);
    let jobs = numbers.zip(data.chunks(FRAME)).zip(out.chunks_mut(FRAME));
    let results = pool::map_groups(jobs, lanes, threads, |group| {
        let (mut messages, mut lanes) = (Vec::new(), Vec::new());
        for ((number, data), out) in group {
            let nonce = sized(&number[4..])?;
            match cipher {
                Cipher::Aead(aead) => drop(aead.seal(&nonce, &[], Text::OutOfPlace(data, out))?),
                Cipher::Ccm(_) => messages.push(Message::new(nonce, &[], Writer::copy(data, out))?),
                _ => lanes.push(Lane::new(number, Writer::copy(data, out))),
            }
        }
        match cipher {
            Cipher::Ccm(ccm) => drop(ccm.encrypt(&mut messages)),
            Cipher::Cbc(aes) => aes.encrypt_cbc(&mut lanes),
            _ => {}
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
