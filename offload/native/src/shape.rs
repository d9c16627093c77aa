//! The checked shape of a run of frames within one epoch, and where each frame's bytes lie.

use std::mem::MaybeUninit;

use crate::buffer::{Cursor, Writer};
use crate::error::{Invalid, require};
use crate::frame::{EPOCH_FRAMES, FRAME, Frame, OVERHEAD, Stored};
use crate::suite::Suite;

/// One frame to be sealed. Its header is already written.
pub struct Sealing<'a> {
    pub frame: Frame,
    pub plaintext: Cursor<'a>,
    pub ciphertext: &'a mut [MaybeUninit<u8>],
    pub tag: &'a mut [MaybeUninit<u8>],
}

/// One frame to be opened.
pub struct Opening<'a> {
    pub frame: Frame,
    pub stored: Stored<'a>,
    pub plaintext: &'a mut [MaybeUninit<u8>],
}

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
            let (header, out) = out.split_at_mut(frame.header().len());
            Writer::copy(&frame.header(), header);
            let (ciphertext, tag) = out.split_at_mut(self.suite.ciphertext_len(frame.len));
            Sealing {
                frame,
                plaintext,
                ciphertext,
                tag,
            }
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
        frames.map(move |(frame, stored)| Opening {
            frame,
            stored: Stored::new(stored),
            plaintext: outs.next().unwrap_or_default(),
        })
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
