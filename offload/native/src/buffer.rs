//! Moving bytes: out of scattered pieces, and into memory that was never initialised.

use std::mem::MaybeUninit;

/// Bytes to copy at a time. Above this, glibc copies with `rep movsb`, which is slower on AMD.
pub const STRIP: usize = 2048;

/// A position in the concatenation of some pieces.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    current: &'a [u8],
    later: &'a [&'a [u8]],
}

impl<'a> Cursor<'a> {
    pub fn new(pieces: &'a [&'a [u8]]) -> Self {
        Self {
            current: &[],
            later: pieces,
        }
    }

    /// The next `len` bytes, if one piece holds them all.
    pub fn peek(&self, len: usize) -> Option<&'a [u8]> {
        let mut pieces = [&self.current].into_iter().chain(self.later);
        pieces.find(|piece| !piece.is_empty())?.get(..len)
    }

    /// Takes `len` bytes, which must exist. They are joined in `scratch` if they span pieces.
    pub fn take<'s>(&mut self, len: usize, scratch: &'s mut [MaybeUninit<u8>]) -> &'s [u8]
    where
        'a: 's,
    {
        if let Some(bytes) = self.peek(len) {
            self.advance(len, |_| {});
            return bytes;
        }
        let mut joined = Writer::new(scratch);
        self.advance(len, |run| _ = joined.push(run));
        joined.into_written()
    }

    /// Passes over `len` bytes, which must exist, showing each run of them to `visit`.
    pub fn advance(&mut self, mut len: usize, mut visit: impl FnMut(&[u8])) {
        while len > 0 {
            if self.current.is_empty() {
                (self.current, self.later) = (self.later[0], &self.later[1..]);
            }
            let (run, rest) = self.current.split_at(len.min(self.current.len()));
            visit(run);
            self.current = rest;
            len -= run.len();
        }
    }
}

/// Fills uninitialised memory from its start.
pub struct Writer<'a> {
    memory: &'a mut [MaybeUninit<u8>],
    filled: usize,
}

impl<'a> Writer<'a> {
    pub fn new(memory: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { memory, filled: 0 }
    }

    /// Copies `bytes` to the start of `memory`, and returns the copy.
    pub fn copy(bytes: &[u8], memory: &'a mut [MaybeUninit<u8>]) -> &'a mut [u8] {
        let mut writer = Self::new(memory);
        writer.push(bytes);
        writer.into_written()
    }

    /// Appends `bytes`, which must fit, and returns the copy.
    pub fn push(&mut self, bytes: &[u8]) -> &mut [u8] {
        let start = self.filled;
        for strip in bytes.chunks(STRIP) {
            let target = self.memory[self.filled..][..strip.len()]
                .as_mut_ptr()
                .cast();
            // SAFETY: the lengths are equal, and a shared and a unique slice cannot overlap.
            unsafe { strip.as_ptr().copy_to_nonoverlapping(target, strip.len()) };
            self.filled += strip.len();
        }
        // SAFETY: the loop has initialised these bytes.
        unsafe { assume_written(&mut self.memory[start..self.filled]) }
    }

    pub fn into_written(self) -> &'a mut [u8] {
        // SAFETY: `push` has initialised the first `filled` bytes of `memory`.
        unsafe { assume_written(&mut self.memory[..self.filled]) }
    }
}

/// # Safety
///
/// Every byte of `memory` must have been written.
pub unsafe fn assume_written(memory: &mut [MaybeUninit<u8>]) -> &mut [u8] {
    // SAFETY: the layouts are the same, and the caller vouches for the contents.
    unsafe { std::slice::from_raw_parts_mut(memory.as_mut_ptr().cast(), memory.len()) }
}

/// XORs the start of `mask` into `data`.
#[inline(always)]
pub fn xor(data: &mut [u8], mask: &[u8]) {
    for (byte, mask) in data.iter_mut().zip(mask) {
        *byte ^= mask;
    }
}

/// Zeroes `secret` at the speed of `memset`, even if nothing reads it afterwards.
pub fn wipe(secret: &mut [u8]) {
    secret.fill(0);
    zeroize::optimization_barrier(secret);
}
