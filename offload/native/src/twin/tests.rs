//! The twin's pass on each path, against the cipher itself and `ring`'s GCM.

use super::{Refusal, STRIP, Twin};
use crate::aead::{self, Algorithm, Text};
use crate::batch::Batch;
use crate::error::{BadFrame, WrongKeystream};
use crate::frame::{FRAME, OVERHEAD, Stored};
use crate::isa::Isa;
use crate::shape::Shape;
use crate::suite::Suite;
use crate::tests::{filled, noise, seal};

const KEYS: &[u8] = &[0x5a; 96];
const DIGEST_KEY: &[u8] = &[0xc3; 32];

fn sealed(plaintext: &[u8]) -> (Vec<u8>, u32) {
    let batch = Batch::new(Suite::Seal, KEYS, 0, true, plaintext.len(), Isa::Portable);
    seal(&batch.unwrap(), &[plaintext], 1)
}

/// That much keystream, and its digests.
fn keystream(len: usize) -> (Vec<u8>, Vec<u8>) {
    let gcm = aead::new(Algorithm::Aes256Gcm, DIGEST_KEY, Isa::Portable).unwrap();
    let (mut keystream, mut digests) = (Vec::new(), Vec::new());
    for (number, frame) in (0u8..).zip(sealed(&vec![0; len]).0.chunks(FRAME + OVERHEAD)) {
        let (mut bytes, mut nonce) = (Stored::new(frame).ciphertext.to_vec(), [0; 12]);
        nonce[11] = number;
        // GCM encrypts by XOR, so its second ciphertext is the first input.
        gcm.seal(&nonce, &[], Text::InPlace(&mut bytes)).unwrap();
        digests.extend(gcm.seal(&nonce, &[], Text::InPlace(&mut bytes)).unwrap());
        keystream.extend(bytes);
    }
    (keystream, digests)
}

/// Runs `work` on a twin with a copy of the keystream, and checks that the copy is wiped.
fn with_twin<T>(
    len: usize,
    (keystream, digests): &(Vec<u8>, Vec<u8>),
    isa: Isa,
    work: impl FnOnce(Twin) -> T,
) -> T {
    let (shape, mut copy) = (
        Shape::new(Suite::Seal, 0, true, len).unwrap(),
        keystream.clone(),
    );
    let result = work(Twin::new(shape, KEYS, &mut copy, DIGEST_KEY, digests, isa).unwrap());
    assert!(copy.iter().all(|&byte| byte == 0));
    result
}

#[test]
fn it_matches_the_cipher_at_every_seam_with_any_keystream_to_spare() {
    let seams = [1, 16, 128, 256, 512, STRIP, FRAME, FRAME + STRIP + 512];
    for len in seams.into_iter().flat_map(|seam| seam - 1..=seam + 1) {
        let plaintext = noise(len);
        let pieces: Vec<&[u8]> = plaintext.chunks(STRIP + 5003).collect();
        let (stored, crc) = sealed(&plaintext);
        for spare in [0, 1, 16, FRAME] {
            let keystream = keystream((len + spare).min(len.max(1).next_multiple_of(FRAME)));
            for isa in Isa::all() {
                let sealed = with_twin(len, &keystream, isa, |twin| {
                    filled(stored.len(), |out| twin.seal(&pieces, out, true, 1))
                });
                assert!(sealed == (stored.clone(), Ok(crc)), "{isa:?} {len} {spare}");
                let opened = with_twin(len, &keystream, isa, |twin| {
                    filled(len, |out| twin.open(&stored, out, true, 1))
                });
                assert!(
                    opened == (plaintext.clone(), Ok(crc)),
                    "{isa:?} {len} {spare}"
                );
            }
        }
    }
}

#[test]
fn a_wrong_bit_in_any_block_is_refused() {
    let len = 1100;
    let (stored, _) = sealed(&noise(len));
    let good = keystream(len + 100);
    for isa in Isa::all() {
        let open = |keystream: &_, stored: &[u8]| {
            with_twin(len, keystream, isa, |twin| {
                filled(len, |out| twin.open(stored, out, true, 1)).1
            })
        };
        for at in (0..good.0.len()).step_by(7) {
            let mut wrong = good.clone();
            wrong.0[at] ^= 1 << (at % 8);
            let (_, sealed) = with_twin(len, &wrong, isa, |twin| {
                filled(stored.len(), |out| twin.seal(&[&noise(len)], out, true, 1))
            });
            assert_eq!(sealed, Err(WrongKeystream(0)));
            assert_eq!(
                open(&wrong, &stored),
                Err(Refusal::Keystream(WrongKeystream(0)))
            );
        }
        for at in (0..stored.len()).step_by(7) {
            let mut damaged = stored.clone();
            damaged[at] ^= 1 << (at % 8);
            assert_eq!(open(&good, &damaged), Err(Refusal::Frame(BadFrame(0))));
        }
    }
}

#[test]
fn an_unused_twin_wipes_its_keystream() {
    with_twin(100, &keystream(100), Isa::best(), |twin| drop(twin));
}
