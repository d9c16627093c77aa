//! Each digest is of Crypto++'s output.

use hex_literal::hex;

use super::Seal;
use crate::isa::Isa;
use crate::tests::sha256;

fn assert_keystream(key: [u8; 20], index: u32, len: usize, digest: [u8; 32]) {
    for isa in Isa::all() {
        let mut keystream = vec![0; len];
        Seal::new(&key, isa).apply(index, &mut keystream);
        assert_eq!(sha256(&keystream), digest, "{isa:?}");
    }
}

#[test]
fn the_published_vector() {
    let key = hex!("67452301 efcdab89 98badcfe 10325476 c3d2e1f0");
    let digest = hex!("e1ea8e58365c93b17ab09343f37250fa4c3c30ca3e2bd4e8dbc830758d9c3c9f");
    assert_keystream(key, 0x0135_77af, 4096, digest);
}

#[test]
fn a_frame_of_sixteen_indices() {
    let key = hex!("000102030405060708090a0b0c0d0e0f10111213");
    let digest = hex!("dfbc45b5f6db933e2b0a2ccf542a7d0e9955703b116c0324f7fc875e4fa61cce");
    assert_keystream(key, 0, 65536, digest);
}

#[test]
fn the_last_index() {
    let digest = hex!("73c1ab9fba467fdcd6229b419b6cd6a91c5bc41c7e62dda6b7808240d4311998");
    assert_keystream([0; 20], u32::MAX, 4096, digest);
}
