//! SEAL on a few sub-blocks at a time, interleaved in scalar registers.

use std::array::from_fn;

use super::SUB_BLOCK;
use super::keystream::{self, Lanes};
use super::tables::Tables;
use crate::buffer::xor;

pub const LANES: usize = 4;

pub fn apply(tables: &Tables, first: u64, data: &mut [u8]) {
    let mut scratch = [0; LANES * SUB_BLOCK];
    for (first, group) in (first..).step_by(LANES).zip(data.chunks_mut(scratch.len())) {
        if group.len() == scratch.len() {
            whole_group(tables, first, group);
        } else {
            whole_group(tables, first, &mut scratch);
            xor(group, &scratch);
        }
    }
}

fn whole_group(tables: &Tables, first: u64, data: &mut [u8]) {
    keystream::apply::<[u32; LANES]>(tables, first, data);
}

impl<const N: usize> Lanes for [u32; N] {
    const COUNT: usize = N;

    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> u32) -> Self {
        from_fn(lane)
    }

    #[inline(always)]
    fn splat(word: u32) -> Self {
        [word; N]
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        from_fn(|lane| self[lane].wrapping_add(other[lane]))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        from_fn(|lane| self[lane] ^ other[lane])
    }

    #[inline(always)]
    fn rotr9(self) -> Self {
        self.map(|word| word.rotate_right(9))
    }

    #[inline(always)]
    fn offset(self) -> Self {
        self.map(|word| word & 0x7fc)
    }

    #[inline(always)]
    fn look_up(self, t: &[u32; 512]) -> Self {
        self.offset().map(|offset| t[offset as usize / 4])
    }

    #[inline(always)]
    fn output(words: [Self; 4], data: &mut [u8], at: usize) {
        for lane in 0..N {
            let targets = data[lane * SUB_BLOCK + at..][..16].as_chunks_mut().0;
            for (target, word) in targets.iter_mut().zip(words) {
                *target = (u32::from_ne_bytes(*target) ^ word[lane].to_be()).to_ne_bytes();
            }
        }
    }
}
