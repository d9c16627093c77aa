//! SEAL's keystream at a chosen number of lanes and rate of key changes, for the bench report.
//!
//! The keystream is XORed again and again into one small window. So no memory traffic is timed,
//! and yet the result shows whether every byte was right.

use std::ops::Range;
use std::sync::Mutex;

use super::{L, SUB_BLOCK, Seal, keystream, portable};
use crate::buffer::xor;
use crate::error::{Invalid, require};
use crate::isa::Isa;
use crate::pool;

const WINDOW: usize = 32 << 10;
/// What a thread takes at a time.
const PIECE: usize = 1 << 20;

pub fn lane_counts() -> Vec<usize> {
    match Isa::best() {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(_) => vec![1, portable::LANES, super::avx2::LANES],
        _ => vec![1, portable::LANES],
    }
}

pub struct Trial {
    key: [u8; 20],
    length: usize,
    session: usize,
    lanes: usize,
}

impl Trial {
    pub fn new(key: &[u8], length: usize, session: usize, lanes: usize) -> Result<Self, Invalid> {
        require(length.is_multiple_of(L), "the length is whole indices")?;
        require(
            session.is_power_of_two() && session >= L && session / L <= u32::MAX as usize,
            "a session is a power of two of indices",
        )?;
        require(lane_counts().contains(&lanes), "no kernel has those lanes")?;
        Ok(Self {
            key: key.try_into().map_err(|_| Invalid("a key is 20 bytes"))?,
            length,
            session,
            lanes,
        })
    }

    /// Threads share a long session's tables, and take short sessions whole.
    pub fn fold(&self, threads: usize) -> Vec<u8> {
        let total = Mutex::new(vec![0; WINDOW]);
        let add = |window: Vec<u8>| xor(&mut total.lock().expect("no job panics"), &window);
        if self.session > PIECE {
            for session in cut(0..self.length, self.session) {
                let seal = self.set_up(session.start);
                pool::map(cut(session, PIECE), threads, |piece| {
                    let mut window = vec![0; WINDOW];
                    self.apply(&seal, piece, &mut window);
                    add(window);
                });
            }
        } else {
            pool::map(cut(0..self.length, PIECE), threads, |piece| {
                let mut window = vec![0; WINDOW];
                for session in cut(piece, self.session) {
                    self.apply(&self.set_up(session.start), session, &mut window);
                }
                add(window);
            });
        }
        total.into_inner().expect("no job panics")
    }

    fn set_up(&self, offset: usize) -> Box<Seal> {
        let mut key = self.key;
        let number = (offset / self.session) as u64;
        xor(&mut key[12..], &number.to_be_bytes());
        let is_wide = self.lanes > portable::LANES;
        Seal::new(&key, if is_wide { Isa::best() } else { Isa::Portable })
    }

    fn apply(&self, seal: &Seal, span: Range<usize>, window: &mut [u8]) {
        for part in cut(span, WINDOW) {
            let data = &mut window[part.start % WINDOW..][..part.len()];
            let offset = part.start % self.session;
            if self.lanes > 1 {
                seal.apply((offset / L) as u32, data);
                continue;
            }
            for (number, data) in ((offset / SUB_BLOCK) as u64..).zip(data.chunks_mut(SUB_BLOCK)) {
                keystream::apply::<[u32; 1]>(&seal.tables, number, data);
            }
        }
    }
}

fn cut(span: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = span.end;
    span.step_by(size).map(move |at| at..end.min(at + size))
}
