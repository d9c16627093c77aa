//! The host's half of the twin keystream: frames sealed and opened with an accelerator's keystream.
//!
//! The accelerator makes each frame's keystream twice. It sends one copy, and a digest of the
//! other. This module digests the copy that it XORs, and compares.

#[cfg(target_arch = "x86_64")]
mod stitched;
#[cfg(test)]
mod tests;

use std::mem::{MaybeUninit, take};

use subtle::ConstantTimeEq;

use crate::buffer::{Writer, assume_written, wipe, xor};
use crate::cipher::{Cipher, Tag};
use crate::crc::Crc;
use crate::epoch::split_keys;
use crate::error::{BadFrame, Invalid, WrongKeystream, require};
use crate::frame::{EPOCH_FRAMES, FRAME, Frame};
use crate::gmac::{Ghash, Gmac};
use crate::isa::Isa;
use crate::pool;
use crate::shape::{Opening, Sealing, Shape};
use crate::suite::Suite;

/// Bytes for the CRC and the XOR in turn. Data, keystream and output then share the L1 cache.
const STRIP: usize = 8192;
const BYTES_PER_MICRO: usize = 2500;
const NO_KEYSTREAM: Invalid = Invalid("only 3-DES and SEAL have a keystream");

/// Why a batch was not opened.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Keystream(WrongKeystream),
    Frame(BadFrame),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Sealing,
    Opening,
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
    /// What has not yet been used and wiped.
    unused: &'a mut [u8],
    len: usize,
    digest: Tag,
}

impl Drop for Keystream<'_> {
    fn drop(&mut self) {
        wipe(self.unused);
    }
}

/// The one pass over a frame: it XORs, digests the keystream, wipes it and hashes the ciphertext.
struct Pass<'a> {
    direction: Direction,
    frame: Frame,
    keystream: Keystream<'a>,
    digest: Ghash<'a>,
    tag: Ghash<'a>,
}

impl<'a> Pass<'a> {
    fn new(twin: &'a Twin, direction: Direction, frame: Frame, keystream: Keystream<'a>) -> Self {
        let (digest, tag) = (twin.digester.start(), frame.start_gmac(&twin.mac));
        Self {
            direction,
            frame,
            keystream,
            digest,
            tag,
        }
    }

    /// Fills `out` from `input`, and returns it. Only a frame's last strip may end within a block.
    fn apply<'o>(&mut self, input: &[u8], out: &'o mut [MaybeUninit<u8>]) -> &'o [u8] {
        assert_eq!(input.len(), out.len());
        let unused = take(&mut self.keystream.unused);
        let whole_blocks = input.len().next_multiple_of(16).min(unused.len());
        let (keystream, unused) = unused.split_at_mut(whole_blocks);
        self.keystream.unused = unused;

        let done = match (&mut self.digest, &mut self.tag) {
            #[cfg(target_arch = "x86_64")]
            (Ghash::Clmul(digest), Ghash::Clmul(tag)) => {
                stitched::apply(self.direction, input, keystream, digest, tag, out)
            }
            _ => 0,
        };
        let (input, keystream) = (&input[done..], &mut keystream[done..]);
        self.digest.update(keystream);
        let output = Writer::copy(input, &mut out[done..]);
        xor(output, keystream);
        wipe(keystream);
        self.tag.update(match self.direction {
            Direction::Sealing => output,
            Direction::Opening => input,
        });
        // SAFETY: the kernel wrote the first `done` bytes, and the copy the others.
        unsafe { assume_written(out) }
    }

    /// Checks the keystream, and returns the frame's tag.
    fn finish(mut self, twin: &Twin) -> Result<Tag, WrongKeystream> {
        let (frame, keystream) = (self.frame, &self.keystream);
        self.digest.update(keystream.unused);
        let digest = twin
            .digester
            .finish(self.digest, &frame.nonce(), 0, keystream.len);
        if !bool::from(digest.ct_eq(&keystream.digest)) {
            return Err(WrongKeystream(frame.number));
        }
        Ok(frame.finish_gmac(&twin.mac, self.tag, frame.len))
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
        let keystream = digests.as_chunks().0.iter().map(|&digest| {
            let unused = frames.next().unwrap_or_default();
            Keystream {
                len: unused.len(),
                unused,
                digest,
            }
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
        mut self,
        pieces: &[&[u8]],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> Result<u32, WrongKeystream> {
        let threads = pool::threads_for(self.micros(), threads);
        let jobs = self
            .shape
            .sealing(pieces, out)
            .zip(take(&mut self.keystream));
        let crcs = pool::map(jobs, threads, |(job, keystream)| {
            let Sealing {
                frame,
                mut plaintext,
                ciphertext,
                tag,
            } = job;
            let mut pass = Pass::new(&self, Direction::Sealing, frame, keystream);
            let (mut crc, mut scratch) = (Crc::new(checksum), [MaybeUninit::uninit(); STRIP]);
            for out in ciphertext.chunks_mut(STRIP) {
                let strip = plaintext.take(out.len(), &mut scratch);
                crc.update(strip);
                pass.apply(strip, out);
            }
            Writer::copy(&pass.finish(&self)?, tag);
            Ok(crc)
        });
        crcs.into_iter().collect::<Result<_, _>>().map(Crc::join)
    }

    /// As `Batch::open`. A wrong keystream in any frame is reported ahead of a bad frame.
    pub fn open(
        mut self,
        stored: &[u8],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> Result<u32, Refusal> {
        let threads = pool::threads_for(self.micros(), threads);
        let jobs = self
            .shape
            .opening(stored, out)
            .zip(take(&mut self.keystream));
        let results = pool::map(jobs, threads, |(job, keystream)| {
            let Opening {
                frame,
                stored,
                plaintext,
            } = job;
            let mut pass = Pass::new(&self, Direction::Opening, frame, keystream);
            let mut crc = Crc::new(checksum);
            for (strip, out) in stored
                .ciphertext
                .chunks(STRIP)
                .zip(plaintext.chunks_mut(STRIP))
            {
                crc.update(pass.apply(strip, out));
            }
            Ok(frame.check(stored, &pass.finish(&self)?).map(|()| crc))
        });
        let frames: Result<Vec<_>, _> = results.into_iter().collect();
        let crcs: Result<_, _> = frames.map_err(Refusal::Keystream)?.into_iter().collect();
        crcs.map(Crc::join).map_err(Refusal::Frame)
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
