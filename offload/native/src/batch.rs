//! A run of frames within one epoch: its checked shape, and the division of its work.

use std::mem::MaybeUninit;

use crc32fast::Hasher;

use crate::buffer::Cursor;
use crate::error::{BadFrame, Invalid, require};
use crate::frame::{EPOCH_FRAMES, Epoch, FRAME, Frame, OVERHEAD};
use crate::isa::Isa;
use crate::pool;
use crate::suite::Suite;

pub struct Batch {
    suite: Suite,
    epoch: Epoch,
    first: u64,
    last: bool,
    len: usize,
}

impl Batch {
    /// Describes `len` bytes of plaintext from frame `first` on, which end the blob if `last`.
    pub fn new(
        suite: Suite,
        keys: &[u8],
        first: u64,
        last: bool,
        len: usize,
        isa: Isa,
    ) -> Result<Self, Invalid> {
        let room = (EPOCH_FRAMES - first % EPOCH_FRAMES) as usize * FRAME;
        require(len <= room, "the batch crosses an epoch")?;
        require(
            last || len.is_multiple_of(FRAME),
            "only a blob's last frame may be short",
        )?;
        require(
            len > 0 || (last && first == 0),
            "only an empty blob has an empty frame",
        )?;
        Ok(Self {
            suite,
            epoch: Epoch::new(suite, keys, isa)?,
            first,
            last,
            len,
        })
    }

    pub fn stored_len(&self) -> usize {
        self.suite.ciphertext_len(self.len) + self.frame_count() * OVERHEAD
    }

    /// Seals the concatenation of `pieces`, filling `out`. Returns the plaintext's CRC-32, or 0
    /// without `checksum`. Panics unless both have the batch's sizes.
    pub fn seal(
        &self,
        pieces: &[&[u8]],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> u32 {
        assert_eq!(out.len(), self.stored_len());
        let mut cursor = Cursor::new(pieces);
        let jobs = self
            .frames()
            .zip(out.chunks_mut(FRAME + OVERHEAD))
            .map(|(frame, out)| {
                let plaintext = cursor;
                cursor.advance(frame.len, |_| {});
                (frame, plaintext, out)
            });
        let threads = self.suite.threads(self.len, threads);
        combine(&pool::map(jobs, threads, |(frame, plaintext, out)| {
            let mut crc = Hasher::new();
            self.epoch
                .seal(frame, plaintext, out, checksum.then_some(&mut crc));
            crc
        }))
    }

    /// The reverse of `seal`. After an error, which names the lowest bad frame, `out` must not be
    /// read.
    pub fn open(
        &self,
        stored: &[u8],
        out: &mut [MaybeUninit<u8>],
        checksum: bool,
        threads: usize,
    ) -> Result<u32, BadFrame> {
        assert_eq!((stored.len(), out.len()), (self.stored_len(), self.len));
        // An empty blob has one frame, but its plaintext has no chunks.
        let mut outs = out.chunks_mut(FRAME);
        let jobs = self.frames().zip(stored.chunks(FRAME + OVERHEAD));
        let jobs = jobs.map(|(frame, stored)| (frame, stored, outs.next().unwrap_or_default()));
        let threads = self.suite.threads(self.len, threads);
        let crcs = pool::map(jobs, threads, |(frame, stored, out)| {
            let mut crc = Hasher::new();
            self.epoch
                .open(frame, stored, out, checksum.then_some(&mut crc))?;
            Ok(crc)
        });
        Ok(combine(&crcs.into_iter().collect::<Result<Vec<_>, _>>()?))
    }

    fn frame_count(&self) -> usize {
        self.len.div_ceil(FRAME).max(1)
    }

    fn frames(&self) -> impl Iterator<Item = Frame> {
        let count = self.frame_count();
        (0..count).map(move |index| Frame {
            len: FRAME.min(self.len - index * FRAME),
            last: self.last && index + 1 == count,
            number: self.first + index as u64,
        })
    }
}

fn combine(crcs: &[Hasher]) -> u32 {
    let mut whole = Hasher::new();
    crcs.iter().for_each(|crc| whole.combine(crc));
    whole.finalize()
}
