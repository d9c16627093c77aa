//! The key schedule of FIPS 46-3, with each round key's bits spread into masks.

use zeroize::Zeroize;

/// A round's 48 key bits, six for each S-box, each as 0 or -1.
pub type RoundKey = [[i32; 6]; 8];

#[rustfmt::skip]
const PC1: [u8; 56] = [
    57, 49, 41, 33, 25, 17,  9,  1, 58, 50, 42, 34, 26, 18,
    10,  2, 59, 51, 43, 35, 27, 19, 11,  3, 60, 52, 44, 36,
    63, 55, 47, 39, 31, 23, 15,  7, 62, 54, 46, 38, 30, 22,
    14,  6, 61, 53, 45, 37, 29, 21, 13,  5, 28, 20, 12,  4,
];

#[rustfmt::skip]
const PC2: [[usize; 6]; 8] = [
    [14, 17, 11, 24,  1,  5], [ 3, 28, 15,  6, 21, 10],
    [23, 19, 12,  4, 26,  8], [16,  7, 27, 20, 13,  2],
    [41, 52, 31, 37, 47, 55], [30, 40, 51, 45, 33, 48],
    [44, 49, 39, 56, 34, 53], [46, 42, 50, 36, 29, 32],
];

const LEFT_SHIFTS: [usize; 16] = [1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1];

/// The round keys of each DES operation, in the order of use.
pub struct Schedule(Vec<[RoundKey; 16]>);

impl Schedule {
    /// The second key decrypts, as EDE requires.
    pub fn new(keys: &[[u8; 8]]) -> Self {
        let mut stages = vec![[RoundKey::default(); 16]; keys.len()];
        for (index, (key, rounds)) in keys.iter().zip(&mut stages).enumerate() {
            expand(u64::from_be_bytes(*key), rounds);
            if index == 1 {
                rounds.reverse();
            }
        }
        Self(stages)
    }

    pub fn stages(&self) -> &[[RoundKey; 16]] {
        &self.0
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.0.iter_mut().zeroize();
    }
}

fn expand(key: u64, rounds: &mut [RoundKey; 16]) {
    // The registers C and D, each written twice so that a rotation is only an offset.
    let mut registers = [[0; 56]; 2];
    for (index, bit) in PC1.iter().enumerate() {
        let mask = -((key >> (64 - bit) & 1) as i32);
        registers[index / 28][index % 28] = mask;
        registers[index / 28][index % 28 + 28] = mask;
    }
    let mut rotation = 0;
    for (round, shift) in rounds.iter_mut().zip(LEFT_SHIFTS) {
        rotation += shift;
        for (mask, bit) in round.as_flattened_mut().iter_mut().zip(PC2.as_flattened()) {
            *mask = registers[(bit - 1) / 28][(bit - 1) % 28 + rotation];
        }
    }
    registers.zeroize();
}
