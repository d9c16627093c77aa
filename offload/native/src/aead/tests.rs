//! AWS-LC and the system's OpenSSL against `ring`, whichever of them this processor would get.

use super::Algorithm::{Aes128Gcm, Aes256Gcm, ChaCha20Poly1305};
use super::{Aead, Library, Text, aws_lc, library_for, openssl, ring};
use crate::frame::FRAME;
use crate::tests::{filled, noise};

fn assert_agree(ours: &dyn Aead, ring: &dyn Aead) {
    let (nonce, data) = ([7; 12], noise(FRAME + 64));
    // Past two turns of the widest loop, which takes 1 KiB.
    for len in (0..=2200).chain(FRAME - 17..=FRAME) {
        let (plaintext, aad) = (&data[len % 64..][..len], &data[..len % 33]);
        let [mut ciphertext, mut in_place] = [plaintext.to_vec(), plaintext.to_vec()];
        let mut tag = ring
            .seal(&nonce, aad, Text::InPlace(&mut ciphertext))
            .unwrap();

        let sealed = filled(len, |out| {
            ours.seal(&nonce, aad, Text::OutOfPlace(plaintext, out))
        });
        assert!(sealed == (ciphertext.clone(), Ok(tag)), "{len} bytes");
        assert_eq!(
            ours.seal(&nonce, aad, Text::InPlace(&mut in_place)),
            Ok(tag)
        );
        assert!(in_place == ciphertext, "{len} bytes");

        let open = |tag| {
            filled(len, |out| {
                ours.open(&nonce, aad, Text::OutOfPlace(&ciphertext, out), &tag)
            })
        };
        assert!(open(tag) == (plaintext.to_vec(), true), "{len} bytes");
        tag[len % 16] ^= 1;
        assert!(!open(tag).1, "{len} bytes");
    }
}

#[test]
fn aws_lc_agrees_with_ring() {
    for (algorithm, size) in [(Aes128Gcm, 16), (Aes256Gcm, 32), (ChaCha20Poly1305, 32)] {
        let [ours, ring] =
            [aws_lc::new, ring::new].map(|new| new(algorithm, &noise(size)).unwrap());
        assert_agree(&*ours, &*ring);
    }
}

#[test]
fn the_systems_openssl_is_found_and_agrees_with_ring() {
    let ours = openssl::chacha20_poly1305(&noise(32)).expect("this test needs OpenSSL 3 or 4");
    assert_agree(&*ours, &*ring::new(ChaCha20Poly1305, &noise(32)).unwrap());
}

#[test]
fn each_processor_gets_the_library_with_its_widest_path() {
    let choice =
        |vaes, avx512| [Aes256Gcm, ChaCha20Poly1305].map(|each| library_for(each, vaes, avx512));
    assert_eq!(choice(false, false), [Library::AwsLc, Library::AwsLc]);
    assert_eq!(choice(true, false), [Library::Ring, Library::AwsLc]);
    assert_eq!(choice(false, true), [Library::AwsLc, Library::OpenSsl]);
    assert_eq!(choice(true, true), [Library::AwsLc, Library::OpenSsl]);
}
