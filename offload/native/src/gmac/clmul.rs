//! GHASH by carry-less multiplication, over any register width, with one reduction for each group.
//!
//! A block with its bytes reversed is an element of POLYVAL's field (RFC 8452, appendix A), whose
//! modulus is x^128 + x^127 + x^126 + x^121 + 1 and whose product is a * b / x^128. No address or
//! branch depends on the key or the data.

use crate::buffer::wipe;
use crate::cipher::Block;
use crate::vector::{GROUP, Kernel, MAX_GROUP_BLOCKS, Vector, Width};

/// The modulus without its x^128.
const MODULUS: u128 = 0xc2 << 120 | 1;

#[repr(C, align(64))]
pub struct Key {
    /// Falling powers of H that end with H, so that a run of blocks lines up with the end.
    powers: [Block; MAX_GROUP_BLOCKS],
    /// The XOR of each power's halves, for Karatsuba's middle product.
    folded: [Block; MAX_GROUP_BLOCKS],
    width: Width,
}

impl Key {
    pub fn new(hash_key: &Block, width: Width) -> Box<Self> {
        // Filled on the heap, since a move would leave behind a copy that nothing wipes.
        let mut key = Box::new(Self {
            powers: [[0; 16]; MAX_GROUP_BLOCKS],
            folded: [[0; 16]; MAX_GROUP_BLOCKS],
            width,
        });
        width.run(Expand(&mut key, hash_key));
        key
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        wipe(self.powers.as_flattened_mut());
        wipe(self.folded.as_flattened_mut());
    }
}

/// Computes as many powers of the hash key as a group has blocks.
struct Expand<'a>(&'a mut Key, &'a Block);

impl Kernel for Expand<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(key, hash_key) = self;
        // GHASH's key times x is POLYVAL's.
        let h = u128::from_be_bytes(*hash_key);
        let h = (h << 1) ^ ((h >> 127).wrapping_neg() & MODULUS);
        let mut power = V::Single::load(&h.to_le_bytes());
        for exponent in 1..=GROUP * V::BLOCKS {
            if exponent > 1 {
                // From halves of the exponent, so that few products wait for one another.
                let half = V::Single::load(&key.powers[MAX_GROUP_BLOCKS - exponent / 2]);
                let mut product = Sum::zero();
                product.add(half, key, exponent.div_ceil(2));
                power = product.reduce();
            }
            let index = MAX_GROUP_BLOCKS - exponent;
            power.store(&mut key.powers[index]);
            power.xor(power.swap_halves()).store(&mut key.folded[index]);
        }
    }
}

/// A hash in progress.
pub struct State<'a> {
    key: &'a Key,
    /// With its bytes reversed.
    value: Block,
}

impl<'a> State<'a> {
    pub fn new(key: &'a Key) -> Self {
        Self {
            key,
            value: [0; 16],
        }
    }

    /// The width of the kernels that may call `groups`.
    pub fn width(&self) -> Width {
        self.key.width
    }

    /// Takes `data`, padded with zeros to whole blocks.
    pub fn update(&mut self, data: &[u8]) {
        self.width().run(Update(self, data));
    }

    pub fn finish(mut self) -> Block {
        self.value.reverse();
        self.value
    }

    /// Lets another kernel hash groups of vectors between its own steps.
    #[inline(always)]
    pub fn groups<V: Vector>(&self) -> Groups<'a, V> {
        Groups {
            key: self.key,
            value: V::Single::load(&self.value),
            sum: Sum::zero(),
        }
    }
}

/// A hash in progress, in registers.
pub struct Groups<'a, V: Vector> {
    key: &'a Key,
    value: V::Single,
    sum: Sum<V>,
}

impl<V: Vector> Groups<'_, V> {
    /// Takes vector `index` of a group. A group's vectors must come from last to first, so that
    /// only the product that ends one group waits for the group before.
    #[inline(always)]
    pub fn add(&mut self, index: usize, vector: V) {
        let mut vector = vector.reverse_bytes();
        if index == 0 {
            vector = vector.xor(V::widen(self.value));
        }
        self.sum.add(vector, self.key, (GROUP - index) * V::BLOCKS);
        if index == 0 {
            self.value = self.sum.across_blocks().reduce();
            self.sum = Sum::zero();
        }
    }

    #[inline(always)]
    pub fn add_group(&mut self, group: &[u8]) {
        for index in (0..GROUP).rev() {
            self.add(index, V::load(&group[index * V::BYTES..]));
        }
    }

    #[inline(always)]
    pub fn save(self, state: &mut State) {
        self.value.store(&mut state.value);
    }
}

struct Update<'a, 'k>(&'a mut State<'k>, &'a [u8]);

impl Kernel for Update<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(state, data) = self;
        let mut hash = state.groups::<V>();
        let mut groups = data.chunks_exact(GROUP * V::BYTES);
        for group in &mut groups {
            hash.add_group(group);
        }
        let rest = groups.remainder();
        if !rest.is_empty() {
            let (mut sum, mut carried) = (Sum::zero(), hash.value);
            for (exponent, bytes) in (1..=rest.len().div_ceil(16)).rev().zip(rest.chunks(16)) {
                let mut block = Block::default();
                block[..bytes.len()].copy_from_slice(bytes);
                let block = V::Single::load(&block).reverse_bytes();
                sum.add(block.xor(carried), hash.key, exponent);
                carried = V::Single::zero();
            }
            hash.value = sum.reduce();
        }
        hash.save(state);
    }
}

/// Karatsuba's three products, summed but not yet reduced.
#[derive(Clone, Copy)]
struct Sum<V> {
    low: V,
    folded: V,
    high: V,
}

impl<V: Vector> Sum<V> {
    #[inline(always)]
    fn zero() -> Self {
        let [low, folded, high] = [V::zero(); 3];
        Self { low, folded, high }
    }

    /// Adds the first block times H^exponent, the next block times the next lower power, and so on.
    #[inline(always)]
    fn add(&mut self, blocks: V, key: &Key, exponent: usize) {
        let first = MAX_GROUP_BLOCKS - exponent;
        let powers = V::load(key.powers[first..].as_flattened());
        let folded_powers = V::load(key.folded[first..].as_flattened());
        let folded = blocks.xor(blocks.swap_halves());
        self.low = self.low.xor(blocks.clmul::<0x00>(powers)).pin();
        self.high = self.high.xor(blocks.clmul::<0x11>(powers)).pin();
        self.folded = self.folded.xor(folded.clmul::<0x00>(folded_powers)).pin();
    }

    #[inline(always)]
    fn across_blocks(self) -> Sum<V::Single> {
        Sum {
            low: self.low.sum(),
            folded: self.folded.sum(),
            high: self.high.sum(),
        }
    }

    /// Divides `low + middle * x^64 + high * x^128` by x^128 in the field.
    #[inline(always)]
    fn reduce(self) -> V {
        let middle = self.folded.xor(self.low).xor(self.high);
        self.high
            .xor(divide_by_x64(middle.xor(divide_by_x64(self.low))))
    }
}

/// Montgomery's step: adds the multiple of the modulus that clears the low half, and drops that half.
#[inline(always)]
fn divide_by_x64<V: Vector>(value: V) -> V {
    let modulus = V::splat(&(MODULUS >> 64).to_le_bytes());
    value.swap_halves().xor(value.clmul::<0x00>(modulus))
}
