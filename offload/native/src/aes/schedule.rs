//! The key expansion of FIPS 197, with its S-box and InvMixColumns from AES-NI.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::buffer::wipe;
use crate::cipher::Block;
use crate::isa::Isa;
use crate::vector::Width;

const MAX_ROUNDS: usize = 14;
const RCON: [u32; 10] = [1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36];

#[repr(C, align(16))]
pub struct Schedule {
    encrypting: [Block; MAX_ROUNDS + 1],
    /// For the equivalent inverse cipher, in the order of use.
    decrypting: [Block; MAX_ROUNDS + 1],
    rounds: usize,
    pub width: Width,
}

/// The round keys of one direction.
pub struct RoundKeys<'a> {
    pub first: &'a Block,
    pub middle: &'a [Block],
    pub last: &'a Block,
}

impl Schedule {
    /// Takes a key of 16 or 32 bytes. Gives nothing where `isa` lacks AES-NI.
    pub fn new(key: &[u8], isa: Isa) -> Option<Box<Self>> {
        // Filled on the heap, since a move would leave behind a copy that nothing wipes.
        let mut schedule = Box::new(Self {
            width: Width::widest(isa)?,
            encrypting: Default::default(),
            decrypting: Default::default(),
            rounds: key.len() / 4 + 6,
        });
        // SAFETY: every width has AES-NI.
        unsafe { schedule.expand(key) };
        Some(schedule)
    }

    #[inline(always)]
    pub fn encrypting(&self) -> RoundKeys<'_> {
        self.divide(&self.encrypting)
    }

    #[inline(always)]
    pub fn decrypting(&self) -> RoundKeys<'_> {
        self.divide(&self.decrypting)
    }

    #[inline(always)]
    fn divide<'a>(&self, keys: &'a [Block]) -> RoundKeys<'a> {
        RoundKeys {
            first: &keys[0],
            middle: &keys[1..self.rounds],
            last: &keys[self.rounds],
        }
    }

    #[target_feature(enable = "aes")]
    fn expand(&mut self, key: &[u8]) {
        let bytes = self.encrypting[..=self.rounds].as_flattened_mut();
        bytes[..key.len()].copy_from_slice(key);
        let (words, nk) = (bytes.as_chunks_mut::<4>().0, key.len() / 4);
        for i in nk..words.len() {
            // Little-endian, so RotWord is a rotation to the right.
            let mut word = u32::from_le_bytes(words[i - 1]);
            if i.is_multiple_of(nk) {
                word = sub_word(word.rotate_right(8)) ^ RCON[i / nk - 1];
            } else if i % nk == 4 {
                word = sub_word(word);
            }
            words[i] = (word ^ u32::from_le_bytes(words[i - nk])).to_le_bytes();
        }
        for round in 0..=self.rounds {
            let key = self.encrypting[self.rounds - round];
            let is_middle = (1..self.rounds).contains(&round);
            self.decrypting[round] = if is_middle { inv_mix_columns(key) } else { key };
        }
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        wipe(self.encrypting.as_flattened_mut());
        wipe(self.decrypting.as_flattened_mut());
    }
}

/// With the word in every column, ShiftRows changes nothing, and a last round is only SubBytes.
#[target_feature(enable = "aes")]
fn sub_word(word: u32) -> u32 {
    let columns = _mm_set1_epi32(word as i32);
    _mm_cvtsi128_si32(_mm_aesenclast_si128(columns, _mm_setzero_si128())) as u32
}

#[target_feature(enable = "aes")]
fn inv_mix_columns(key: Block) -> Block {
    // SAFETY: the sizes are equal, and any bits are valid for both types.
    unsafe { transmute(_mm_aesimc_si128(transmute::<Block, __m128i>(key))) }
}
