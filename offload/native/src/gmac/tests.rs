//! Our GHASH at each width against RustCrypto's.

use super::ghash::Key;
use crate::cipher::Block;
use crate::frame::FRAME;
use crate::isa::Isa;
use crate::tests::noise;

/// The bytes for each reduction, at the widest.
const GROUP_BYTES: usize = 512;

/// Zero, all ones, each single bit, and 64 with no pattern.
fn keys() -> Vec<Block> {
    let mut keys = vec![[0; 16], [0xff; 16]];
    keys.extend((0..128).map(|bit| (1u128 << bit).to_be_bytes()));
    keys.extend(noise(64 * 16).as_chunks::<16>().0);
    keys
}

fn hash(key: &Key, parts: &[&[u8]]) -> Block {
    let mut hash = key.start();
    parts.iter().for_each(|part| hash.update(part));
    hash.finish()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn ours_is_chosen_wherever_it_can_run_but_never_when_portable() {
    use std::is_x86_feature_detected as has;
    let available = has!("avx2") && has!("aes") && has!("pclmulqdq");
    let is_ours = |isa: Isa| matches!(Key::new(&[1; 16], isa), Key::Clmul(_));
    assert_eq!(
        [Isa::Portable, Isa::best()].map(is_ours),
        [false, available]
    );
}

#[test]
fn ours_matches_the_library_at_every_length_around_a_group() {
    let data = noise(FRAME + 128);
    for (index, key) in keys().iter().enumerate() {
        let paths: Vec<_> = Isa::all()
            .into_iter()
            .map(|isa| (isa, Key::new(key, isa)))
            .collect();
        let ((_, library), ours) = paths.split_first().unwrap();
        // Each length meets a quarter of the keys.
        let lengths = (0..=2 * GROUP_BYTES + 17).chain(FRAME - 17..=FRAME + 17);
        for len in lengths.skip(index % 4).step_by(4) {
            // At every alignment; alone, and then entered with a state that is not zero.
            let body = &data[index % 64..][..len];
            for parts in [&[body][..], &[&data[..16], body, &[0xff; 16]]] {
                let expected = hash(library, parts);
                for (isa, key) in ours {
                    assert_eq!(
                        hash(key, parts),
                        expected,
                        "{isa:?}, key {index}, {len} bytes"
                    );
                }
            }
        }
    }
}
