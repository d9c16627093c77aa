//! GHASH with VPCLMULQDQ: two blocks to an AVX2 register, and one reduction for each group.
//!
//! A block with its bytes reversed is an element of POLYVAL's field (RFC 8452, appendix A), whose
//! modulus is x^128 + x^127 + x^126 + x^121 + 1 and whose product is a * b / x^128. No address or
//! branch depends on the key or the data.

use std::arch::x86_64::*;

use zeroize::Zeroize;

use super::Block;

/// Blocks for each reduction.
pub const GROUP: usize = 16;
/// The modulus without its x^128.
const MODULUS: u128 = 0xc2 << 120 | 1;

pub struct Key {
    /// From H^GROUP down to H, so that a run of blocks lines up with the end.
    powers: [__m128i; GROUP],
    /// The XOR of each power's halves, for Karatsuba's middle product.
    folded: [__m128i; GROUP],
}

impl Key {
    #[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
    pub fn new(hash_key: &Block) -> Self {
        // GHASH's key times x is POLYVAL's.
        let h = u128::from_be_bytes(*hash_key);
        let h = (h << 1) ^ ((h >> 127).wrapping_neg() & MODULUS);
        let mut key = Self {
            powers: [_mm_set_epi64x((h >> 64) as i64, h as i64); GROUP],
            folded: [_mm_setzero_si128(); GROUP],
        };
        for exponent in 2..=GROUP {
            // From halves of the exponent, so that few products wait for one another.
            let [a, b] = [exponent / 2, exponent.div_ceil(2)].map(|half| key.powers[GROUP - half]);
            let mut product = Sum::zero();
            product.add_product(a, b);
            key.powers[GROUP - exponent] = product.reduce();
        }
        for (folded, &power) in key.folded.iter_mut().zip(&key.powers) {
            *folded = _mm_xor_si128(power, swap_halves(power));
        }
        key
    }

    /// The GHASH of `parts`, each padded with zeros to whole blocks.
    #[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
    pub fn hash(&self, parts: &[&[u8]]) -> Block {
        let mut state = _mm_setzero_si128();
        for part in parts {
            let (blocks, bytes) = part.as_chunks();
            let (groups, blocks) = blocks.as_chunks();
            for group in groups {
                state = self.absorb_group(state, group);
            }
            if !blocks.is_empty() {
                state = self.absorb_few(state, blocks);
            }
            if !bytes.is_empty() {
                let mut padded = Block::default();
                padded[..bytes.len()].copy_from_slice(bytes);
                state = self.absorb_few(state, &[padded]);
            }
        }
        let [low, high] = [_mm_extract_epi64::<0>(state), _mm_extract_epi64::<1>(state)];
        (u128::from(high as u64) << 64 | u128::from(low as u64)).to_be_bytes()
    }

    #[inline]
    #[target_feature(enable = "avx2,pclmulqdq,vpclmulqdq")]
    fn absorb_group(&self, state: __m128i, group: &[Block; GROUP]) -> __m128i {
        let reversal = _mm256_broadcastsi128_si256(reversal());
        let [mut low, mut middle, mut high] = [_mm256_setzero_si256(); 3];
        // Backwards, so that only the last pair waits for the previous group.
        for pair in (0..GROUP / 2).rev() {
            let mut blocks = _mm256_shuffle_epi8(load_pair(group, pair), reversal);
            if pair == 0 {
                blocks = _mm256_xor_si256(blocks, _mm256_zextsi128_si256(state));
            }
            let powers = load_pair(&self.powers, pair);
            let folded_powers = load_pair(&self.folded, pair);
            let folded = _mm256_xor_si256(blocks, _mm256_shuffle_epi32::<0x4e>(blocks));
            low = _mm256_xor_si256(low, _mm256_clmulepi64_epi128::<0x00>(blocks, powers));
            high = _mm256_xor_si256(high, _mm256_clmulepi64_epi128::<0x11>(blocks, powers));
            middle = _mm256_xor_si256(
                middle,
                _mm256_clmulepi64_epi128::<0x00>(folded, folded_powers),
            );
        }
        middle = _mm256_xor_si256(middle, _mm256_xor_si256(low, high));
        Sum {
            low: add_lanes(low),
            middle: add_lanes(middle),
            high: add_lanes(high),
        }
        .reduce()
    }

    /// Takes from one block up to a group.
    #[inline]
    #[target_feature(enable = "avx2,pclmulqdq")]
    fn absorb_few(&self, mut state: __m128i, blocks: &[Block]) -> __m128i {
        let mut sum = Sum::zero();
        for (block, &power) in blocks.iter().zip(&self.powers[GROUP - blocks.len()..]) {
            // SAFETY: a block is 16 bytes, and the load needs no alignment.
            let block = unsafe { _mm_loadu_si128(block.as_ptr().cast()) };
            sum.add_product(
                _mm_xor_si128(state, _mm_shuffle_epi8(block, reversal())),
                power,
            );
            state = _mm_setzero_si128();
        }
        sum.reduce()
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.powers.zeroize();
        self.folded.zeroize();
    }
}

/// A sum of products before reduction: `low + middle * x^64 + high * x^128`.
struct Sum {
    low: __m128i,
    middle: __m128i,
    high: __m128i,
}

impl Sum {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn zero() -> Self {
        let [low, middle, high] = [_mm_setzero_si128(); 3];
        Self { low, middle, high }
    }

    #[inline]
    #[target_feature(enable = "avx2,pclmulqdq")]
    fn add_product(&mut self, a: __m128i, b: __m128i) {
        self.low = _mm_xor_si128(self.low, _mm_clmulepi64_si128::<0x00>(a, b));
        self.middle = _mm_xor_si128(self.middle, _mm_clmulepi64_si128::<0x01>(a, b));
        self.middle = _mm_xor_si128(self.middle, _mm_clmulepi64_si128::<0x10>(a, b));
        self.high = _mm_xor_si128(self.high, _mm_clmulepi64_si128::<0x11>(a, b));
    }

    /// Divides by x^128 in the field.
    #[inline]
    #[target_feature(enable = "avx2,pclmulqdq")]
    fn reduce(self) -> __m128i {
        let middle = _mm_xor_si128(self.middle, divide_by_x64(self.low));
        _mm_xor_si128(self.high, divide_by_x64(middle))
    }
}

/// Montgomery's step: adds the multiple of the modulus that clears the low half, and drops that half.
#[inline]
#[target_feature(enable = "avx2,pclmulqdq")]
fn divide_by_x64(value: __m128i) -> __m128i {
    let modulus = _mm_cvtsi64_si128((MODULUS >> 64) as i64);
    _mm_xor_si128(
        swap_halves(value),
        _mm_clmulepi64_si128::<0x00>(value, modulus),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
fn swap_halves(value: __m128i) -> __m128i {
    _mm_shuffle_epi32::<0x4e>(value)
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_lanes(pair: __m256i) -> __m128i {
    _mm_xor_si128(
        _mm256_castsi256_si128(pair),
        _mm256_extracti128_si256::<1>(pair),
    )
}

/// The shuffle that reverses a block's bytes.
#[inline]
#[target_feature(enable = "avx2")]
fn reversal() -> __m128i {
    _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
}

/// Types of 16 bytes with no padding.
trait Lane {}
impl Lane for Block {}
impl Lane for __m128i {}

#[inline]
#[target_feature(enable = "avx2")]
fn load_pair(lanes: &[impl Lane; GROUP], pair: usize) -> __m256i {
    // SAFETY: two lanes are 32 initialised bytes, and the load needs no alignment.
    unsafe { _mm256_loadu_si256(lanes[2 * pair..][..2].as_ptr().cast()) }
}
