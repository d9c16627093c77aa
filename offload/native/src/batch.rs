//! Sealing and opening a batch of frames, on one core or several.

use std::mem::MaybeUninit;

use crate::crc::Crc;
use crate::epoch::Epoch;
use crate::error::{BadFrame, Invalid};
use crate::isa::Isa;
use crate::pool;
use crate::shape::Shape;
use crate::suite::Suite;

pub struct Batch {
    shape: Shape,
    epoch: Epoch,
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
        Ok(Self {
            shape: Shape::new(suite, first, last, len)?,
            epoch: Epoch::new(suite, keys, isa)?,
        })
    }

    pub fn stored_len(&self) -> usize {
        self.shape.stored_len()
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
        let jobs = self.shape.sealing(pieces, out);
        let threads = self.shape.suite.threads(self.shape.len, threads);
        let lanes = self.epoch.lanes_for_sealing();
        Crc::join(pool::map_groups(jobs, lanes, threads, |group| {
            let mut crc = Crc::new(checksum);
            self.epoch.seal(group, &mut crc);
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
        let jobs = self.shape.opening(stored, out);
        let threads = self.shape.suite.threads(self.shape.len, threads);
        let lanes = self.epoch.lanes_for_opening();
        let crcs = pool::map_groups(jobs, lanes, threads, |group| {
            let mut crc = Crc::new(checksum);
            self.epoch.open(group, &mut crc).map(|()| crc)
        });
        crcs.into_iter().collect::<Result<_, _>>().map(Crc::join)
    }
}
