//! Our GHASH against RustCrypto's. Without VPCLMULQDQ, both sides are RustCrypto's.

use super::Block;
use super::hash::Hash;
use super::vpclmul::GROUP;
use crate::frame::FRAME;
use crate::isa::Isa;
use crate::tests::{paths, sha256};

const GROUP_BYTES: usize = GROUP * size_of::<Block>();

fn noise(len: usize) -> Vec<u8> {
    (0u32..)
        .flat_map(|index| sha256(&index.to_be_bytes()))
        .take(len)
        .collect()
}

/// Zero, all ones, each single bit, and 64 with no pattern.
fn keys() -> Vec<Block> {
    let mut keys = vec![[0; 16], [0xff; 16]];
    keys.extend((0..128).map(|bit| (1u128 << bit).to_be_bytes()));
    keys.extend(noise(64 * 16).as_chunks::<16>().0);
    keys
}

#[test]
fn ours_is_chosen_only_with_vpclmulqdq_and_never_when_portable() {
    let available = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq");
    let is_ours = |isa: Isa| matches!(Hash::new(&[1; 16], isa), Hash::Vpclmul(_));
    assert_eq!(paths().map(is_ours), [false, available]);
}

#[test]
fn ours_matches_the_library_at_every_length_around_a_group() {
    let data = noise(FRAME + 64);
    for (index, key) in keys().iter().enumerate() {
        let [library, best] = paths().map(|isa| Hash::new(key, isa));
        for len in (0..=4 * GROUP_BYTES + 17).chain(FRAME - 17..=FRAME + 17) {
            // At every alignment; alone, and then entered with a state that is not zero.
            let body = &data[index % 32..][..len];
            for parts in [&[body][..], &[&data[..16], body, &[0xff; 16]]] {
                assert_eq!(
                    best.of(parts),
                    library.of(parts),
                    "key {index}, {len} bytes"
                );
            }
        }
    }
}
