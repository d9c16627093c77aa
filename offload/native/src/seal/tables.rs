//! SEAL's key set-up: three tables drawn from SHA-1's compression function.

use zeroize::Zeroize;

use super::{L, SUB_BLOCK};

pub struct Tables {
    pub t: [u32; 512],
    pub s: [u32; 256],
    pub r: [u32; 4 * L / SUB_BLOCK],
}

impl Tables {
    pub const EMPTY: Self = Self {
        t: [0; _],
        s: [0; _],
        r: [0; _],
    };

    pub fn fill(&mut self, key: &[u8; 20]) {
        gamma(key, 0, &mut self.t);
        gamma(key, 0x1000, &mut self.s);
        gamma(key, 0x2000, &mut self.r);
    }
}

impl Drop for Tables {
    fn drop(&mut self) {
        self.t.zeroize();
        self.s.zeroize();
        self.r.zeroize();
    }
}

/// Fills `table` with Gamma(`start`) onwards, where Gamma(i) is word i mod 5 of G(key, i div 5).
fn gamma(key: &[u8; 20], start: usize, table: &mut [u32]) {
    let mut words = [0; 5];
    for (i, entry) in (start..).zip(table) {
        if i == start || i.is_multiple_of(5) {
            g(key, (i / 5) as u32, &mut words);
        }
        *entry = words[i % 5];
    }
    words.zeroize();
}

/// One SHA-1 compression of the block `q | zeros`, with the key as the chaining value.
fn g(key: &[u8; 20], q: u32, words: &mut [u32; 5]) {
    for (word, bytes) in words.iter_mut().zip(key.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    let mut block = [0; 64];
    block[..4].copy_from_slice(&q.to_be_bytes());
    sha1::block_api::compress(words, &[block]);
}
