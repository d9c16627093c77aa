use hex_literal::hex;

use super::Des;
use super::bitslice::{COUNTING, Word};
use super::portable::Pair;
use crate::isa::Isa;

/// FIPS 46-3's tables: four rows of sixteen hexadecimal entries.
const S_BOXES: [&str; 8] = [
    "e4d12fb83a6c5907 0f74e2d1a6cb9538 41e8d62bfc973a50 fc8249175b3ea06d",
    "f18e6b34972dc05a 3d47f28ec01a69b5 0e7ba4d158c6932f d8a13f42b67c05e9",
    "a09e63f51dc7b428 d709346a285ecbf1 d6498f30b12c5ae7 1ad069874fe3b52c",
    "7de3069a1285bc4f d8b56f03472c1ae9 a690cb7df13e5284 3f06a1d8945bc72e",
    "2c417ab6853fd0e9 eb2c47d150fa3986 421bad78f9c5630e b8c71e2d6f09a453",
    "c1af92680d34e75b af427c9561de0b38 9ef528c3704a1db6 432c95fabe17608d",
    "4b2ef08d3c975a61 d0b7491ae35c2f86 14bdc37eaf680592 6bd814a7950fe23c",
    "d2846fb1a93e50c7 1fd8a374c56b0e92 7b419ce206adf358 21e74a8dfc90356b",
];

#[test]
fn circuits_match_the_tables_on_every_input() {
    assert_circuits_match::<Pair>();
    #[cfg(target_arch = "x86_64")]
    assert_circuits_match::<super::emulated::Emulated>();
}

fn assert_circuits_match<W: Word>() {
    let inputs = [5, 4, 3, 2, 1, 0].map(|bit| W::from_lanes(|_| COUNTING[bit]));
    for (number, table) in S_BOXES.into_iter().enumerate() {
        let outputs = W::sbox(number, inputs).map(|word| {
            let mut bytes = [0; 64];
            word.store(&mut bytes);
            u64::from_le_bytes(bytes.as_chunks().0[0])
        });
        let entries: Vec<u32> = table
            .chars()
            .filter_map(|digit| digit.to_digit(16))
            .collect();
        for input in 0..64 {
            let (row, column) = (input >> 4 & 2 | input & 1, input >> 1 & 15);
            let output = outputs
                .iter()
                .fold(0, |value, bits| value << 1 | bits >> input & 1);
            assert_eq!(
                output,
                entries[16 * row + column].into(),
                "{table} at {input}"
            );
        }
    }
}

fn assert_encrypts(key: &[u8], block: [u8; 8], expected: [u8; 8]) {
    for isa in Isa::all() {
        let mut keystream = [0; 8];
        Des::new(key.as_chunks().0, isa).apply(u64::from_be_bytes(block), &mut keystream);
        assert_eq!(keystream, expected, "{isa:?}");
    }
}

#[test]
fn des_matches_fips_81_whatever_the_parity() {
    assert_encrypts(
        &hex!("0123456789abcdef"),
        *b"Now is t",
        hex!("3fa40e8a984d4815"),
    );
    assert_encrypts(
        &hex!("0022446688aaccee"),
        *b"Now is t",
        hex!("3fa40e8a984d4815"),
    );
}

#[test]
fn triple_des_matches_sp_800_67() {
    let key = hex!("0123456789abcdef 23456789abcdef01 456789abcdef0123");
    assert_encrypts(&key, *b"The qufc", hex!("a826fd8ce53b855f"));
    assert_encrypts(&key, *b"k brown ", hex!("cce21c8112256fe6"));
    assert_encrypts(&key, *b"fox jump", hex!("68d5c05dd9b6b900"));
}

#[test]
fn a_long_run_equals_its_blocks_across_the_wrap() {
    let key = hex!("0123456789abcdef");
    let start = u64::MAX - 300;
    let portable = Des::new(&[key], Isa::Portable);
    let mut expected = [[0; 8]; 1400];
    for (index, block) in (0..).zip(&mut expected) {
        portable.apply(start.wrapping_add(index), block);
    }
    for isa in Isa::all() {
        let mut keystream = [[0; 8]; 1400];
        Des::new(&[key], isa).apply(start, keystream.as_flattened_mut());
        assert!(keystream == expected, "{isa:?}");
    }
}
