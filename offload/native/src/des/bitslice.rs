//! Counter-mode DES over any word width.
//!
//! A word holds the same bit of many blocks, so 64 words hold them all. The permutations and the
//! expansion become a choice of word, and an S-box becomes a circuit.
//!
//! A word is `LANES` 64-bit lanes, and bit `j` of lane `l` belongs to block `j * LANES + l` of a
//! pass. Transposing each lane's 64 by 64 bits then leaves the blocks in memory order. A pass
//! starts at a multiple of its size, so the counters need no transposing: their low bits are fixed
//! patterns, and their high bits are the same in every block.
//!
//! Everything is inlined, to be compiled with the instruction set of its caller.

use super::BLOCK;
use super::circuits;
use super::schedule::{RoundKey, Schedule};
use crate::buffer::xor;

const MAX_LANES: usize = 8;

pub trait Word: Copy {
    /// A power of two, at most `MAX_LANES`.
    const LANES: usize;

    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self;
    /// All zeros from 0, and all ones from -1.
    fn splat(mask: i32) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// `self & !other`
    fn and_not(self, other: Self) -> Self;
    /// Shifts each lane.
    fn shl(self, bits: usize) -> Self;
    fn shr(self, bits: usize) -> Self;
    /// Writes the lanes, little-endian, to the start of `out`.
    fn store(self, out: &mut [u8]);

    /// The S-box of that number, counting from 0.
    #[inline(always)]
    fn sbox(number: usize, inputs: [Self; 6]) -> [Self; 4] {
        circuits::sbox(number, inputs)
    }
}

/// A word with one instruction for any function of three bits.
#[cfg(target_arch = "x86_64")]
pub trait Ternary: Word {
    /// Bit `4a + 2b + c` of `TABLE`, in each place.
    fn lut<const TABLE: i32>(a: Self, b: Self, c: Self) -> Self;
}

/// The initial permutation, as the left and right halves. Bit 1 is the most significant.
#[rustfmt::skip]
const IP: [[usize; 32]; 2] = [
    [58, 50, 42, 34, 26, 18, 10, 2, 60, 52, 44, 36, 28, 20, 12, 4,
     62, 54, 46, 38, 30, 22, 14, 6, 64, 56, 48, 40, 32, 24, 16, 8],
    [57, 49, 41, 33, 25, 17,  9, 1, 59, 51, 43, 35, 27, 19, 11, 3,
     61, 53, 45, 37, 29, 21, 13, 5, 63, 55, 47, 39, 31, 23, 15, 7],
];

#[rustfmt::skip]
const P: [usize; 32] = [
    16, 7, 20, 21, 29, 12, 28, 17,  1, 15, 23, 26,  5, 18, 31, 10,
     2, 8, 24, 14, 32, 27,  3,  9, 19, 13, 30,  6, 22, 11,  4, 25,
];

/// Where P sends each S-box output, counting from 0.
const P_TARGETS: [usize; 32] = {
    let mut targets = [0; 32];
    let mut index = 0;
    while index < 32 {
        targets[P[index] - 1] = index;
        index += 1;
    }
    targets
};

/// Bit `j` of entry `k` is bit `k` of the number `j`.
pub const COUNTING: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

#[inline(always)]
pub fn apply<W: Word>(schedule: &Schedule, mut counter: u64, mut data: &mut [u8]) {
    let blocks = 64 * W::LANES;
    let mut keystream = [0; 64 * MAX_LANES * BLOCK];
    while !data.is_empty() {
        let skipped = (counter % blocks as u64) as usize;
        pass::<W>(schedule, counter - skipped as u64, &mut keystream);
        let wanted = &keystream[skipped * BLOCK..blocks * BLOCK];
        let (now, later) = data.split_at_mut(wanted.len().min(data.len()));
        xor(now, wanted);
        data = later;
        counter = counter.wrapping_add((blocks - skipped) as u64);
    }
}

/// Encrypts `64 * LANES` counters from `base`, a multiple of that number.
#[inline(always)]
fn pass<W: Word>(schedule: &Schedule, base: u64, keystream: &mut [u8]) {
    let mut planes = [W::splat(0); 64];
    let lane_bits = W::LANES.ilog2() as usize;
    for (bit, plane) in planes.iter_mut().enumerate() {
        *plane = W::splat(-((base >> bit & 1) as i32));
    }
    for (bit, plane) in planes[..lane_bits].iter_mut().enumerate() {
        *plane = W::from_lanes(|lane| (lane as u64 >> bit & 1).wrapping_neg());
    }
    for (plane, pattern) in planes[lane_bits..].iter_mut().zip(COUNTING) {
        *plane = W::from_lanes(|_| pattern);
    }

    let mut halves = [[W::splat(0); 32]; 2];
    for (word, bit) in halves.as_flattened_mut().iter_mut().zip(IP.as_flattened()) {
        *word = planes[64 - bit];
    }
    let [left, right] = &mut halves;
    let (mut left, mut right) = (left, right);
    // Between the stages of 3-DES, the final and the initial permutation cancel.
    for stage in schedule.stages() {
        for key in stage {
            round(left, right, key);
            (left, right) = (right, left);
        }
        (left, right) = (right, left);
    }

    // The final permutation. XOR with 56 reverses the bytes, for `store` to reverse them back.
    for index in 0..32 {
        planes[(64 - IP[0][index]) ^ 56] = left[index];
        planes[(64 - IP[1][index]) ^ 56] = right[index];
    }
    transpose(&mut planes);
    for (blocks, out) in planes
        .iter()
        .zip(keystream.chunks_exact_mut(W::LANES * BLOCK))
    {
        blocks.store(out);
    }
}

/// `left ^= f(right, key)`
#[inline(always)]
fn round<W: Word>(left: &mut [W; 32], right: &[W; 32], key: &RoundKey) {
    permute(left, 0, W::sbox(0, expand(right, key, 0)));
    permute(left, 1, W::sbox(1, expand(right, key, 1)));
    permute(left, 2, W::sbox(2, expand(right, key, 2)));
    permute(left, 3, W::sbox(3, expand(right, key, 3)));
    permute(left, 4, W::sbox(4, expand(right, key, 4)));
    permute(left, 5, W::sbox(5, expand(right, key, 5)));
    permute(left, 6, W::sbox(6, expand(right, key, 6)));
    permute(left, 7, W::sbox(7, expand(right, key, 7)));
}

/// One S-box's share of `E(right) ^ key`.
#[inline(always)]
fn expand<W: Word>(right: &[W; 32], key: &RoundKey, sbox: usize) -> [W; 6] {
    let mut inputs = [W::splat(0); 6];
    for (bit, input) in inputs.iter_mut().enumerate() {
        *input = right[(4 * sbox + bit + 31) % 32].xor(W::splat(key[sbox][bit]));
    }
    inputs
}

/// XORs one S-box's outputs into the places that P gives them.
#[inline(always)]
fn permute<W: Word>(left: &mut [W; 32], sbox: usize, outputs: [W; 4]) {
    for (bit, output) in outputs.into_iter().enumerate() {
        let target = &mut left[P_TARGETS[4 * sbox + bit]];
        *target = target.xor(output);
    }
}

/// Transposes each lane's 64 by 64 bits, by exchanging the corners of squares of each size.
#[inline(always)]
fn transpose<W: Word>(rows: &mut [W; 64]) {
    exchange_corners(rows, 0);
    exchange_corners(rows, 1);
    exchange_corners(rows, 2);
    exchange_corners(rows, 3);
    exchange_corners(rows, 4);
    exchange_corners(rows, 5);
}

#[inline(always)]
fn exchange_corners<W: Word>(rows: &mut [W; 64], level: usize) {
    let side = 1 << level;
    let mask = W::from_lanes(|_| !COUNTING[level]);
    for square in rows.chunks_exact_mut(2 * side) {
        let (upper, lower) = square.split_at_mut(side);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let difference = upper.shr(side).xor(*lower).and(mask);
            *lower = lower.xor(difference);
            *upper = upper.xor(difference.shl(side));
        }
    }
}
