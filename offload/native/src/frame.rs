//! One stored frame: `length header | ciphertext | tag`. See `docs/reference/format.md`.

use subtle::ConstantTimeEq;

use crate::cipher::{Nonce, Tag};
use crate::error::BadFrame;
use crate::gmac::{Ghash, Gmac};

/// Plaintext bytes in every frame but a blob's last.
pub const FRAME: usize = 65536;
pub const EPOCH_FRAMES: u64 = 64;
const HEADER: usize = 16;
pub const OVERHEAD: usize = HEADER + size_of::<Tag>();

/// What a length header says.
#[derive(Clone, Copy)]
pub struct Frame {
    pub len: usize,
    pub last: bool,
    pub number: u64,
}

impl Frame {
    pub fn header(self) -> [u8; HEADER] {
        ((self.len as u128) << 96 | u128::from(self.last) << 64 | u128::from(self.number))
            .to_be_bytes()
    }

    pub fn nonce(self) -> Nonce {
        let mut nonce = Nonce::default();
        nonce[4..].copy_from_slice(&self.number.to_be_bytes());
        nonce
    }

    pub fn offset_in_epoch(self) -> usize {
        (self.number % EPOCH_FRAMES) as usize * FRAME
    }

    /// Begins the frame's GMAC. The caller adds the ciphertext.
    pub fn start_gmac(self, gmac: &Gmac) -> Ghash<'_> {
        let mut hash = gmac.start();
        hash.update(&self.header());
        hash
    }

    pub fn finish_gmac(self, gmac: &Gmac, hash: Ghash, ciphertext_len: usize) -> Tag {
        gmac.finish(hash, &self.nonce(), HEADER + ciphertext_len, 0)
    }

    pub fn gmac(self, gmac: &Gmac, ciphertext: &[u8]) -> Tag {
        let mut hash = self.start_gmac(gmac);
        hash.update(ciphertext);
        self.finish_gmac(gmac, hash, ciphertext.len())
    }

    /// Passes only if `stored` has this frame's header, and `tag`.
    pub fn check(self, stored: Stored, tag: &Tag) -> Result<(), BadFrame> {
        self.accept(stored, stored.tag.ct_eq(tag).into())
    }

    /// Passes only if `stored` has this frame's header, and its tag was found to be right.
    pub fn accept(self, stored: Stored, tag_is_right: bool) -> Result<(), BadFrame> {
        let is_genuine = tag_is_right && *stored.header == self.header();
        is_genuine.then_some(()).ok_or(BadFrame(self.number))
    }
}

/// The parts of a stored frame, which nothing has checked yet.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    header: &'a [u8; HEADER],
    pub ciphertext: &'a [u8],
    pub tag: &'a Tag,
}

impl<'a> Stored<'a> {
    /// Panics if there are fewer than `OVERHEAD` bytes.
    pub fn new(bytes: &'a [u8]) -> Self {
        let (header, rest) = bytes.split_first_chunk().expect("a frame has a header");
        let (ciphertext, tag) = rest.split_last_chunk().expect("a frame has a tag");
        Self {
            header,
            ciphertext,
            tag,
        }
    }
}
