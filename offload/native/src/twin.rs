//! The host's half of the twin keystream: frames sealed and opened with an accelerator's keystream.
//!
//! The accelerator makes each frame's keystream twice. It sends one copy, and a digest of the
//! other. This module digests the copy that it XORs, and compares.

use std::mem::MaybeUninit;

use crc32fast::Hasher;
use subtle::ConstantTimeEq;

use crate::batch::combine;
use crate::buffer::{STRIP, Writer, wipe, xor};
use crate::cipher::{Cipher, Tag};
use crate::error::{BadFrame, Invalid, WrongKeystream, require};
use crate::frame::{EPOCH_FRAMES, FRAME, Frame, HEADER, split_keys};
use crate::gmac::Gmac;
use crate::isa::Isa;
use crate::pool;
use crate::shape::Shape;
use crate::suite::Suite;

const BYTES_PER_MICRO: usize = 2500;
const NO_KEYSTREAM: Invalid = Invalid("only 3-DES and SEAL have a keystream");

/// Why a batch was not opened.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Keystream(WrongKeystream),
    Frame(BadFrame),
}

/// One batch with its keystream, which is all zeros once this is used or dropped.
pub struct Twin<'a> {
    shape: Shape,
    mac: Gmac,
    digester: Gmac,
    keystream: Vec<Keystream<'a>>,
}

/// One frame's keystream, and what its twin's digest was.
struct Keystream<'a> {
    bytes: &'a mut [u8],
    digest: Tag,
}

impl Keystream<'_> {
    fn check(&self, digester: &Gmac, frame: Frame) -> Result<(), WrongKeystream> {
        let digest = digester.tag_of_ciphertext(&frame.nonce(), self.bytes);
        let same = bool::from(digest.ct_eq(&self.digest));
        same.then_some(()).ok_or(WrongKeystream(frame.number))
    }
}

impl Drop for Keystream<'_> {
    fn drop(&mut self) {
        wipe(self.bytes);
    }
}

impl<'a> Twin<'a> {
    pub fn new(
        shape: Shape,
        keys: &[u8],
        keystream: &'a mut [u8],
        digest_key: &[u8],
        digests: &[u8],
        isa: Isa,
    ) -> Result<Self, Invalid> {
        if !matches!(shape.suite, Suite::TripleDes | Suite::Seal) {
            return Err(NO_KEYSTREAM);
        }
        let [_, mac_key, _] = split_keys(keys)?;
        let digest_key = digest_key
            .try_into()
            .map_err(|_| Invalid("the digest key is 32 bytes"))?;
        let count = shape.frame_count();
        require(
            (shape.len..=count * FRAME).contains(&keystream.len()),
            "the keystream does not have the batch's frames",
        )?;
        require(
            digests.len() == count * size_of::<Tag>(),
            "there must be one digest for each frame",
        )?;
        // An empty keystream has one frame, but no chunks.
        let mut frames = keystream.chunks_mut(FRAME);
        let keystream = digests.as_chunks().0.iter().map(|&digest| Keystream {
            bytes: frames.next().unwrap_or_default(),
            digest,
        });
        Ok(Self {
            shape,
            mac: Gmac::new(mac_key, isa),
            digester: Gmac::new(digest_key, isa),
            keystream: keystream.collect(),
        })
    }

    /// About how many microseconds one core spends on the batch.
    pub fn micros(&self) -> usize {
        self.shape.len / BYTES_PER_MICRO
    }

    /// As `Batch::seal`. After an error, which names the lowest frame, `out` must not be read.
    pub fn seal(
        self,
        pieces: &[&[u8]],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> Result<u32, WrongKeystream> {
        let threads = pool::threads_for(self.micros(), threads);
        let jobs = self.shape.sealing(pieces, out).zip(self.keystream);
        let crcs = pool::map(jobs, threads, |((frame, mut plaintext, out), keystream)| {
            keystream.check(&self.digester, frame)?;
            let (header, mut crc, mut out) = (frame.header(), Hasher::new(), Writer::new(out));
            out.push(&header);
            plaintext.advance(frame.len, |run| {
                for strip in run.chunks(STRIP) {
                    if checksum {
                        crc.update(strip);
                    }
                    out.push(strip);
                }
            });
            let body = &mut out.written()[HEADER..];
            xor(body, keystream.bytes);
            let tag = self.mac.tag(&frame.nonce(), &header, body);
            out.push(&tag);
            Ok(crc)
        });
        Ok(combine(&crcs.into_iter().collect::<Result<Vec<_>, _>>()?))
    }

    /// As `Batch::open`. A wrong keystream in any frame is reported ahead of a bad frame.
    pub fn open(
        self,
        stored: &[u8],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> Result<u32, Refusal> {
        let threads = pool::threads_for(self.micros(), threads);
        let jobs = self.shape.opening(stored, out).zip(self.keystream);
        let results = pool::map(jobs, threads, |((frame, stored, out), keystream)| {
            keystream.check(&self.digester, frame)?;
            Ok(frame.parse(stored).and_then(|(ciphertext, tag)| {
                let (mut crc, mut out) = (Hasher::new(), Writer::new(out));
                let body = out.push(ciphertext);
                let expected = self.mac.tag(&frame.nonce(), &frame.header(), body);
                if !bool::from(expected.ct_eq(tag)) {
                    return Err(BadFrame(frame.number));
                }
                xor(body, keystream.bytes);
                if checksum {
                    crc.update(body);
                }
                Ok(crc)
            }))
        });
        let frames: Result<Vec<_>, _> = results.into_iter().collect();
        let crcs: Result<Vec<_>, _> = frames.map_err(Refusal::Keystream)?.into_iter().collect();
        Ok(combine(&crcs.map_err(Refusal::Frame)?))
    }
}

/// Whether `keystream` is the start of the keystream of frame `number`.
pub fn keystream_matches(
    suite: Suite,
    keys: &[u8],
    number: u64,
    keystream: &[u8],
    isa: Isa,
) -> Result<bool, Invalid> {
    require(
        keystream.len() <= FRAME,
        "the keystream is longer than a frame",
    )?;
    let [cipher_key, ..] = split_keys(keys)?;
    let Cipher::Stream(stream) = Cipher::new(suite, &cipher_key[..suite.key_len()], isa)? else {
        return Err(NO_KEYSTREAM);
    };
    let mut difference = keystream.to_vec();
    stream.apply(0, (number % EPOCH_FRAMES) as usize * FRAME, &mut difference);
    let differing_bits = difference.iter().fold(0, |bits, byte| bits | byte);
    wipe(&mut difference);
    Ok(differing_bits == 0)
}
