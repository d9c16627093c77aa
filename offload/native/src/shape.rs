//! The checked shape of a run of frames within one epoch, and where each frame's bytes lie.

use std::mem::MaybeUninit;

use crate::buffer::Cursor;
use crate::error::{Invalid, require};
use crate::frame::{EPOCH_FRAMES, FRAME, Frame, OVERHEAD};
use crate::suite::Suite;

/// A frame, its plaintext and the room for its stored form.
pub type Sealing<'a> = (Frame, Cursor<'a>, &'a mut [MaybeUninit<u8>]);
/// A frame, its stored form and the room for its plaintext.
pub type Opening<'a> = (Frame, &'a [u8], &'a mut [MaybeUninit<u8>]);

#[derive(Clone, Copy)]
pub struct Shape {
    pub suite: Suite,
    first: u64,
    last: bool,
    pub len: usize,
}

impl Shape {
    /// Describes `len` bytes of plaintext from frame `first` on, which end the blob if `last`.
    pub fn new(suite: Suite, first: u64, last: bool, len: usize) -> Result<Self, Invalid> {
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
            first,
            last,
            len,
        })
    }

    pub fn frame_count(self) -> usize {
        self.len.div_ceil(FRAME).max(1)
    }

    pub fn stored_len(self) -> usize {
        self.suite.ciphertext_len(self.len) + self.frame_count() * OVERHEAD
    }

    /// Divides the concatenation of `pieces`, and `out`. Panics unless both have the batch's sizes.
    pub fn sealing<'a>(
        self,
        pieces: &'a [&'a [u8]],
        out: &'a mut [MaybeUninit<u8>],
    ) -> impl Iterator<Item = Sealing<'a>> {
        assert_eq!(out.len(), self.stored_len());
        let mut cursor = Cursor::new(pieces);
        let outs = out.chunks_mut(FRAME + OVERHEAD);
        self.frames().zip(outs).map(move |(frame, out)| {
            let plaintext = cursor;
            cursor.advance(frame.len, |_| {});
            (frame, plaintext, out)
        })
    }

    /// Divides `stored` and `out`. Panics unless both have the batch's sizes.
    pub fn opening<'a>(
        self,
        stored: &'a [u8],
        out: &'a mut [MaybeUninit<u8>],
    ) -> impl Iterator<Item = Opening<'a>> {
        assert_eq!((stored.len(), out.len()), (self.stored_len(), self.len));
        // An empty blob has one frame, but its plaintext has no chunks.
        let mut outs = out.chunks_mut(FRAME);
        let frames = self.frames().zip(stored.chunks(FRAME + OVERHEAD));
        frames.map(move |(frame, stored)| (frame, stored, outs.next().unwrap_or_default()))
    }

    fn frames(self) -> impl Iterator<Item = Frame> {
        let count = self.frame_count();
        (0..count).map(move |index| Frame {
            len: FRAME.min(self.len - index * FRAME),
            last: self.last && index + 1 == count,
            number: self.first + index as u64,
        })
    }
}
