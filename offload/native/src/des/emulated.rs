//! An AVX-512 register as eight integers, so that the tests run the ternary circuits at that width
//! on processors without AVX-512.

use std::array::from_fn;

use super::bitslice::{self, Ternary, Word};
use super::schedule::Schedule;
use super::ternary_circuits;

pub fn apply(schedule: &Schedule, counter: u64, data: &mut [u8]) {
    bitslice::apply::<Emulated>(schedule, counter, data);
}

#[derive(Clone, Copy)]
pub struct Emulated([u64; 8]);

/// VPTERNLOG, as the OR of the table's minterms.
#[inline(never)]
fn look_up(table: i32, a: &Emulated, b: &Emulated, c: &Emulated) -> Emulated {
    let mut result = [0; 8];
    for row in (0..8u64).filter(|row| table >> row & 1 == 1) {
        let [not_a, not_b, not_c] = [2, 1, 0].map(|bit| (row >> bit & 1).wrapping_sub(1));
        for (lane, result) in result.iter_mut().enumerate() {
            *result |= (a.0[lane] ^ not_a) & (b.0[lane] ^ not_b) & (c.0[lane] ^ not_c);
        }
    }
    Emulated(result)
}

impl Ternary for Emulated {
    fn lut<const TABLE: i32>(a: Self, b: Self, c: Self) -> Self {
        look_up(TABLE, &a, &b, &c)
    }
}

impl Word for Emulated {
    const LANES: usize = 8;

    fn from_lanes(lane: impl Fn(usize) -> u64) -> Self {
        Self(from_fn(lane))
    }

    fn splat(mask: i32) -> Self {
        Self([mask as u64; 8])
    }

    fn and(self, other: Self) -> Self {
        Self::from_lanes(|lane| self.0[lane] & other.0[lane])
    }

    fn or(self, other: Self) -> Self {
        Self::from_lanes(|lane| self.0[lane] | other.0[lane])
    }

    fn xor(self, other: Self) -> Self {
        Self::from_lanes(|lane| self.0[lane] ^ other.0[lane])
    }

    fn and_not(self, other: Self) -> Self {
        Self::from_lanes(|lane| self.0[lane] & !other.0[lane])
    }

    fn shl(self, bits: usize) -> Self {
        Self(self.0.map(|lane| lane << bits))
    }

    fn shr(self, bits: usize) -> Self {
        Self(self.0.map(|lane| lane >> bits))
    }

    fn store(self, out: &mut [u8]) {
        out[..64].copy_from_slice(self.0.map(u64::to_le_bytes).as_flattened());
    }

    fn sbox(number: usize, inputs: [Self; 6]) -> [Self; 4] {
        ternary_circuits::sbox(number, inputs)
    }
}
