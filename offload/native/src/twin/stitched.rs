//! The twin's pass in vector registers. Two GHASHes keep the multiplier busy, and the XOR, the
//! wiping and the waits for memory all hide behind them.

use std::mem::MaybeUninit;

use super::{Direction, STRIP};
use crate::buffer::assume_written;
use crate::gmac::clmul::State;
use crate::vector::{AHEAD, GROUP, Kernel, Vector, prefetch};

/// Does as many whole groups as `input` has, and returns how many bytes that was.
pub fn apply<'k>(
    direction: Direction,
    input: &[u8],
    keystream: &mut [u8],
    digest: &mut State<'k>,
    tag: &mut State<'k>,
    out: &mut [MaybeUninit<u8>],
) -> usize {
    digest.width().run(Apply {
        direction,
        input,
        keystream,
        digest,
        tag,
        out,
    })
}

struct Apply<'a, 'k> {
    direction: Direction,
    input: &'a [u8],
    keystream: &'a mut [u8],
    digest: &'a mut State<'k>,
    tag: &'a mut State<'k>,
    out: &'a mut [MaybeUninit<u8>],
}

impl Kernel for Apply<'_, '_> {
    type Output = usize;

    #[inline(always)]
    fn run<V: Vector>(self) -> usize {
        let size = GROUP * V::BYTES;
        let (mut digest, mut tag) = (self.digest.groups::<V>(), self.tag.groups::<V>());
        let mut done = 0;
        let groups = self
            .input
            .chunks_exact(size)
            .zip(self.keystream.chunks_exact_mut(size));
        for ((input, keystream), out) in groups.zip(self.out.chunks_exact_mut(size)) {
            prefetch(keystream, AHEAD);
            prefetch(out, AHEAD);
            // A whole strip ahead, where the CRC may be the first to read it.
            prefetch(input, STRIP);
            for index in (0..GROUP).rev() {
                let at = index * V::BYTES;
                let mask = V::load(&keystream[at..]);
                V::zero().store(&mut keystream[at..]);
                digest.add(index, mask);
                mask.xor(V::load(&input[at..])).store(&mut out[at..]);
            }
            tag.add_group(match self.direction {
                // SAFETY: the loop above has written the whole group.
                Direction::Sealing => unsafe { assume_written(out) },
                Direction::Opening => input,
            });
            done += size;
        }
        digest.save(self.digest);
        tag.save(self.tag);
        done
    }
}
