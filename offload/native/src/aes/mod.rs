//! AES with either key size, in the modes CBC and CTR.
//!
//! CBC encrypts each block only after the last, so one message leaves a core mostly waiting.
//! Messages are independent: each takes a lane, and all advance in step.

#[cfg(target_arch = "x86_64")]
mod aesni;
mod portable;
#[cfg(target_arch = "x86_64")]
mod schedule;

use std::mem::{MaybeUninit, take};

use crate::buffer::Writer;
use crate::cipher::Block;
use crate::error::Invalid;
use crate::gmac::Ghash;
use crate::isa::Isa;

/// The most messages in step. Recent cores start two AES rounds a cycle, and take four for each.
pub const LANES: usize = 8;

/// One message on its way through CBC.
pub struct Lane<'a> {
    /// The IV, and then the latest block of ciphertext.
    pub chain: Block,
    /// The blocks that are still to come.
    blocks: &'a mut [Block],
}

impl<'a> Lane<'a> {
    /// Takes the whole blocks of `data`.
    pub fn new(iv: Block, data: &'a mut [u8]) -> Self {
        Self {
            chain: iv,
            blocks: data.as_chunks_mut().0,
        }
    }
}

pub struct Aes {
    library: portable::Aes,
    #[cfg(target_arch = "x86_64")]
    schedule: Option<Box<schedule::Schedule>>,
}

impl Aes {
    pub fn new(key: &[u8], isa: Isa) -> Result<Self, Invalid> {
        #[cfg(not(target_arch = "x86_64"))]
        let _ = isa;
        Ok(Self {
            library: portable::Aes::new(key)?,
            #[cfg(target_arch = "x86_64")]
            schedule: schedule::Schedule::new(key, isa),
        })
    }

    pub fn encrypt_block(&self, block: &mut Block) {
        self.library.encrypt_block(block);
    }

    /// XORs in the encryptions of `counter`, `counter + 1` and so on, counting in its last 32 bits.
    pub fn apply_ctr(&self, counter: &Block, data: &mut [u8]) {
        self.library.apply_ctr(counter, data);
    }

    /// Encrypts each lane's blocks in place.
    pub fn encrypt_cbc(&self, lanes: &mut [Lane]) {
        self.chain(lanes, true);
    }

    /// Leaves each lane's CBC-MAC in its `chain`, and its blocks as they were.
    pub fn cbc_mac(&self, lanes: &mut [Lane]) {
        self.chain(lanes, false);
    }

    fn chain(&self, lanes: &mut [Lane], overwrite: bool) {
        loop {
            let unfinished = lanes.iter_mut().filter(|lane| !lane.blocks.is_empty());
            let mut running: Vec<_> = unfinished.take(LANES).collect();
            let Some(steps) = running.iter().map(|lane| lane.blocks.len()).min() else {
                return;
            };
            self.advance(&mut running, steps, overwrite);
            for lane in running {
                lane.blocks = &mut take(&mut lane.blocks)[steps..];
            }
        }
    }

    /// Chains the first `steps` blocks of each lane.
    fn advance(&self, lanes: &mut [&mut Lane], steps: usize, overwrite: bool) {
        #[cfg(target_arch = "x86_64")]
        if let Some(schedule) = &self.schedule {
            return aesni::advance(schedule, lanes, steps, overwrite);
        }
        self.library.advance(lanes, steps, overwrite);
    }

    /// Fills `out` from `ciphertext`, which also goes to `hash`. The ciphertext is as long as `out`
    /// rounded up to whole blocks, and its padding is dropped.
    pub fn hash_and_decrypt_cbc(
        &self,
        iv: &Block,
        ciphertext: &[u8],
        hash: &mut Ghash,
        out: &mut [MaybeUninit<u8>],
    ) {
        assert_eq!(ciphertext.len(), out.len().next_multiple_of(16));
        let done = match hash {
            #[cfg(target_arch = "x86_64")]
            Ghash::Clmul(hash) => self.schedule.as_ref().map_or(0, |schedule| {
                aesni::hash_and_decrypt_cbc(schedule, iv, ciphertext, hash, out)
            }),
            _ => 0,
        };
        hash.update(&ciphertext[done..]);

        let chain_at = |at: usize| ciphertext[..at].last_chunk().unwrap_or(iv);
        let (whole, ragged) = (out.len() / 16 * 16, out.len() % 16);
        let mut out = Writer::new(&mut out[done..]);
        self.library
            .decrypt_cbc(chain_at(done), out.push(&ciphertext[done..whole]));
        if let Some(mut padded) = ciphertext[whole..].first_chunk::<16>().copied() {
            self.library.decrypt_cbc(chain_at(whole), &mut padded);
            out.push(&padded[..ragged]);
        }
    }
}
