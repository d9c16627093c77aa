//! CBC on the AES instructions of x86-64.

use std::mem::MaybeUninit;

use super::Lane;
use super::schedule::Schedule;
use crate::cipher::Block;
use crate::gmac::clmul::State;
use crate::vector::{AHEAD, GROUP, Kernel, Vector, prefetch};

/// Chains the first `steps` blocks of each lane, of which there are one to eight.
pub fn advance(schedule: &Schedule, lanes: &mut [&mut Lane], steps: usize, overwrite: bool) {
    schedule.width.run_narrow(Advance {
        schedule,
        lanes,
        steps,
        overwrite,
    });
}

struct Advance<'a, 'b, 'c> {
    schedule: &'a Schedule,
    lanes: &'a mut [&'b mut Lane<'c>],
    steps: usize,
    overwrite: bool,
}

impl Kernel for Advance<'_, '_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        // With a constant number of lanes, their chains stay in registers.
        match self.lanes.len() {
            1 => self.in_step::<V::Single, 1>(),
            2 => self.in_step::<V::Single, 2>(),
            3 => self.in_step::<V::Single, 3>(),
            4 => self.in_step::<V::Single, 4>(),
            5 => self.in_step::<V::Single, 5>(),
            6 => self.in_step::<V::Single, 6>(),
            7 => self.in_step::<V::Single, 7>(),
            _ => self.in_step::<V::Single, 8>(),
        }
    }
}

impl Advance<'_, '_, '_> {
    #[inline(always)]
    fn in_step<V: Vector, const N: usize>(self) {
        assert_eq!(self.lanes.len(), N);
        let keys = self.schedule.encrypting();
        let (first_key, last_key) = (V::splat(keys.first), V::splat(keys.last));
        let mut chains = [V::zero(); N];
        let mut messages: [&mut [Block]; N] = std::array::from_fn(|_| Default::default());
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            chains[index] = V::load(&lane.chain);
            messages[index] = &mut lane.blocks[..self.steps];
        }
        for step in 0..self.steps {
            for (chain, blocks) in chains.iter_mut().zip(&messages) {
                // Pinned, so that only one XOR waits for the block before.
                *chain = chain.xor(V::load(&blocks[step]).xor(first_key).pin());
            }
            for key in keys.middle {
                for chain in &mut chains {
                    *chain = chain.encrypt_round(V::splat(key));
                }
            }
            for chain in &mut chains {
                *chain = chain.encrypt_last_round(last_key);
            }
            if self.overwrite {
                for (chain, blocks) in chains.iter().zip(&mut messages) {
                    chain.store(&mut blocks[step]);
                }
            }
        }
        for (chain, lane) in chains.iter().zip(self.lanes) {
            chain.store(&mut lane.chain);
        }
    }
}

/// Decrypts and hashes as many whole groups as fit in `out`. Returns how many bytes that was.
///
/// The two are stitched, a vector of GHASH after each round of AES, since Intel's cores run them on
/// different ports.
pub fn hash_and_decrypt_cbc(
    schedule: &Schedule,
    iv: &Block,
    ciphertext: &[u8],
    hash: &mut State,
    out: &mut [MaybeUninit<u8>],
) -> usize {
    hash.width().run(HashAndDecrypt {
        schedule,
        iv,
        ciphertext,
        hash,
        out,
    })
}

struct HashAndDecrypt<'a, 'k> {
    schedule: &'a Schedule,
    iv: &'a Block,
    ciphertext: &'a [u8],
    hash: &'a mut State<'k>,
    out: &'a mut [MaybeUninit<u8>],
}

impl Kernel for HashAndDecrypt<'_, '_> {
    type Output = usize;

    #[inline(always)]
    fn run<V: Vector>(self) -> usize {
        let keys = self.schedule.decrypting();
        let (stitched_keys, other_keys) = keys.middle.split_at(GROUP);
        let mut hash = self.hash.groups::<V>();
        let mut done = 0;
        let groups = self.ciphertext.chunks_exact(GROUP * V::BYTES);
        for (group, out) in groups.zip(self.out.chunks_exact_mut(GROUP * V::BYTES)) {
            prefetch(group, AHEAD);
            prefetch(out, AHEAD);
            let mut states = [V::splat(keys.first); GROUP];
            for (index, state) in states.iter_mut().enumerate() {
                *state = state.xor(V::load(&group[index * V::BYTES..]));
            }
            for (round, key) in stitched_keys.iter().enumerate() {
                let (key, index) = (V::splat(key), GROUP - 1 - round);
                for state in &mut states {
                    *state = state.decrypt_round(key).pin();
                }
                hash.add(index, V::load(&group[index * V::BYTES..]));
            }
            for key in other_keys {
                for state in &mut states {
                    *state = state.decrypt_round(V::splat(key));
                }
            }
            for (index, state) in states.into_iter().enumerate() {
                // The ciphertext from one block earlier.
                let chain = match (index, done) {
                    (0, 0) => after_iv(self.iv, group),
                    (0, _) => V::load(&self.ciphertext[done - 16..]),
                    _ => V::load(&group[index * V::BYTES - 16..]),
                };
                let plaintext = state.decrypt_last_round(V::splat(keys.last)).xor(chain);
                plaintext.store(&mut out[index * V::BYTES..]);
            }
            done += group.len();
        }
        hash.save(self.hash);
        done
    }
}

/// The IV, followed by the first blocks of `ciphertext`.
#[inline(always)]
fn after_iv<V: Vector>(iv: &Block, ciphertext: &[u8]) -> V {
    let mut blocks = [*iv; 4];
    let following = blocks[1..V::BLOCKS].as_flattened_mut();
    following.copy_from_slice(&ciphertext[..V::BYTES - 16]);
    V::load(blocks.as_flattened())
}
