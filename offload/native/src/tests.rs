//! Whole batches against known answers, and the refusal of bad data and bad arguments.

use std::mem::MaybeUninit;

use hex_literal::hex;
use ring::digest::{SHA256, digest};

use crate::bare::Bare;
use crate::batch::Batch;
use crate::error::{BadFrame, Invalid};
use crate::frame::{FRAME, OVERHEAD};
use crate::isa::Isa;
use crate::suite::Suite;

/// By suite, the SHA-256 of `pattern(FRAME + 1001)` sealed under `pattern(96)` as the frames
/// 65 and 66 that end a blob. Computed with pycryptodome, and Crypto++ for SEAL.
const STORED_DIGESTS: [[u8; 32]; 8] = [
    hex!("796af1a2bba143c1e65341732bbd2514a813cd262626dc899b73700d4f52a10c"),
    hex!("3b8ee6699440850d650f18bc89316babb147b2a14f7bc32236e755fdade7e27b"),
    hex!("89c7e39dd464e386b54d696d44e54ad20ec455f38e5db87cac62edfb5bbc2c8a"),
    hex!("a6511d2ca016e549026f2eae9598ea9301ff7e7a8da46438dfd1698d06bb1156"),
    hex!("176af2f503bcef5e3c664ce6a7ed6bbc1c72ce81a1d651c8117af24ad38c0493"),
    hex!("c7f656c59dbd9323c949be4737f9afd4b34b46fc41a423b6ef321687016176b6"),
    hex!("2de8ddd5bbb171d963e5cc023a75fee754e2897af5fa1ab8b39b75afdbd54019"),
    hex!("2a7d1f45a4e4c6051e7fe81907c3ea7705ff31942c797d7be69267cea7c1dc7a"),
];

pub fn sha256(data: &[u8]) -> [u8; 32] {
    digest(&SHA256, data).as_ref().try_into().unwrap()
}

pub fn noise(len: usize) -> Vec<u8> {
    (0u32..)
        .flat_map(|index| sha256(&index.to_be_bytes()))
        .take(len)
        .collect()
}

fn suites() -> impl Iterator<Item = Suite> {
    (1..=8).map(|number| Suite::numbered(number).unwrap())
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

pub fn filled<T>(len: usize, fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> T) -> (Vec<u8>, T) {
    let mut out = vec![MaybeUninit::new(0xee); len];
    let result = fill(&mut out);
    // SAFETY: every byte began initialised.
    (
        out.iter()
            .map(|byte| unsafe { byte.assume_init() })
            .collect(),
        result,
    )
}

fn final_batch(suite: Suite, first: u64, len: usize, isa: Isa) -> Batch {
    Batch::new(suite, &pattern(96), first, true, len, isa).unwrap()
}

pub fn seal(batch: &Batch, pieces: &[&[u8]], threads: usize) -> (Vec<u8>, u32) {
    filled(batch.stored_len(), |out| {
        batch.seal(pieces, out, true, threads)
    })
}

fn open(
    batch: &Batch,
    stored: &[u8],
    len: usize,
    threads: usize,
) -> Result<(Vec<u8>, u32), BadFrame> {
    let (plaintext, crc) = filled(len, |out| batch.open(stored, out, true, threads));
    Ok((plaintext, crc?))
}

fn bare(suite: Suite, key: &[u8], nonce: &[u8], data: &[u8]) -> Result<Vec<u8>, Invalid> {
    let message = Bare::new(suite, key, nonce, data, &[], Isa::best())?;
    let (output, result) = filled(message.output_len(), |out| message.encrypt(out, 4));
    result.map(|()| output)
}

#[test]
fn stored_frames_match_other_libraries() {
    let plaintext = pattern(FRAME + 1001);
    for (suite, expected) in suites().zip(STORED_DIGESTS) {
        for isa in Isa::all() {
            let (stored, _) = seal(
                &final_batch(suite, 65, plaintext.len(), isa),
                &[&plaintext],
                1,
            );
            assert_eq!(sha256(&stored), expected, "{suite:?} {isa:?}");
        }
    }
}

#[test]
fn paths_threads_and_pieces_agree_at_every_seam() {
    let seams = [
        1,
        8,
        16,
        128,
        256,
        512,
        1024,
        2048,
        4096,
        FRAME / 2,
        FRAME,
        2 * FRAME,
    ];
    for suite in suites() {
        for len in seams.into_iter().flat_map(|seam| seam - 1..=seam + 1) {
            assert_paths_agree(suite, &noise(len), 4);
        }
    }
}

#[test]
fn paths_agree_for_every_number_of_lanes() {
    let plaintext = noise(17 * FRAME);
    for suite in [Suite::Aes128Ccm, Suite::Aes128Cbc, Suite::Aes256Cbc] {
        for frames in (1..=9).chain([17]) {
            // The last lane is full, a byte or a block short, or less than a block.
            for missing in [0, 1, 16, FRAME - 5] {
                assert_paths_agree(suite, &plaintext[..frames * FRAME - missing], 1);
            }
        }
    }
}

fn assert_paths_agree(suite: Suite, plaintext: &[u8], threads: usize) {
    let len = plaintext.len();
    let pieces: Vec<&[u8]> = plaintext.chunks(5003).flat_map(|run| [run, &[]]).collect();
    let expected = seal(&final_batch(suite, 0, len, Isa::Portable), &[plaintext], 1);
    let opened = Ok((plaintext.to_vec(), crc32fast::hash(plaintext)));
    assert_eq!(expected.1, crc32fast::hash(plaintext));
    for isa in Isa::all() {
        let (batch, case) = (final_batch(suite, 0, len, isa), (suite, isa, len));
        assert!(seal(&batch, &pieces, threads) == expected, "{case:?}");
        assert!(
            seal(&batch, &[&[], plaintext], threads) == expected,
            "{case:?}"
        );
        assert!(
            open(&batch, &expected.0, len, threads) == opened,
            "{case:?}"
        );
    }
}

#[test]
fn damage_is_found_in_each_lane_on_each_path() {
    let plaintext = noise(7 * FRAME + 1001);
    let len = plaintext.len();
    for suite in [Suite::Aes128Ccm, Suite::Aes256Cbc] {
        for isa in Isa::all() {
            let batch = final_batch(suite, 0, len, isa);
            let (mut stored, _) = seal(&batch, &[&plaintext], 1);
            // From the last lane back, so that later damage is always there to be named instead.
            for lane in (0..8).rev() {
                let start = lane * (FRAME + OVERHEAD);
                let end = stored.len().min(start + FRAME + OVERHEAD);
                // The ciphertext's two ends, the tag and, left damaged, the header.
                for (at, is_mended) in [
                    (start + 16, true),
                    (end - 17, true),
                    (end - 1, true),
                    (start + 15, false),
                ] {
                    stored[at] ^= 1;
                    let refusal = open(&batch, &stored, len, 1).err();
                    assert_eq!(refusal, Some(BadFrame(lane as u64)), "{suite:?} {isa:?}");
                    stored[at] ^= u8::from(is_mended);
                }
            }
        }
    }
}

#[test]
fn the_lowest_damaged_frame_is_named() {
    let len = 9 * FRAME + 5;
    for suite in suites() {
        let batch = final_batch(suite, 70, len, Isa::best());
        let (mut stored, _) = seal(&batch, &[&pattern(len)], 1);
        let moved = final_batch(suite, 71, len, Isa::best());
        assert_eq!(open(&moved, &stored, len, 4).err(), Some(BadFrame(71)));

        let last_body_byte = stored.len() - 17;
        stored[last_body_byte] ^= 1;
        assert_eq!(open(&batch, &stored, len, 4).err(), Some(BadFrame(79)));
        // The length, the flags, the number, the ciphertext and the tag.
        for offset in [1, 7, 15, 16, FRAME + OVERHEAD - 1] {
            let mut damaged = stored.clone();
            damaged[3 * (FRAME + OVERHEAD) + offset] ^= 1;
            assert_eq!(
                open(&batch, &damaged, len, 4).err(),
                Some(BadFrame(73)),
                "{suite:?}"
            );
        }
    }
}

#[test]
fn batches_have_only_the_shapes_of_the_format() {
    let accepted = |keys, first, last, len| {
        Batch::new(
            Suite::Aes256Gcm,
            &pattern(keys),
            first,
            last,
            len,
            Isa::Portable,
        )
        .is_ok()
    };
    assert!(accepted(96, 0, true, 0));
    assert!(accepted(96, 64, false, 64 * FRAME));
    assert!(accepted(96, u64::MAX, true, FRAME));
    assert!(!accepted(96, u64::MAX, true, FRAME + 1));
    assert!(!accepted(96, 0, true, usize::MAX));
    assert!(!accepted(96, 1, true, 0));
    assert!(!accepted(96, 0, false, 0));
    assert!(!accepted(96, 0, false, FRAME - 1));
    assert!(!accepted(95, 0, true, 1));
    assert!(!accepted(97, 0, true, 1));
}

#[test]
fn bare_keystreams_run_on_across_jobs() {
    let zeros = vec![0; 16 * FRAME];
    let tail = &zeros[FRAME + 4096..];
    let des = |counter: i64, data| bare(Suite::TripleDes, &[7; 24], &counter.to_be_bytes(), data);
    assert!(
        des(-3, &zeros)
            .unwrap()
            .ends_with(&des(8192 + 512 - 3, tail).unwrap())
    );
    let seal = |index: u32, data| bare(Suite::Seal, &[7; 20], &index.to_be_bytes(), data);
    assert!(seal(3, &zeros).unwrap().ends_with(&seal(20, tail).unwrap()));
}

#[test]
fn bare_refuses_inconsistent_arguments() {
    assert!(bare(Suite::Seal, &[0; 20], &[0xff; 4], &[0; 4096]).is_ok());
    assert!(bare(Suite::Seal, &[0; 20], &[0xff; 4], &[0; 4097]).is_err());
    assert!(bare(Suite::TripleDes, &[0; 16], &[0; 8], &[]).is_err());
    assert!(bare(Suite::Aes128Cbc, &[0; 32], &[0; 16], &[]).is_err());
    assert!(bare(Suite::Aes128Cbc, &[0; 16], &[0; 16], &[0; 17]).is_err());
    assert!(bare(Suite::Aes128Gcm, &[0; 16], &[0; 16], &[]).is_err());
    assert!(bare(Suite::Aes128Ccm, &[0; 16], &[0; 12], &vec![0; 1 << 24]).is_err());
    assert!(Bare::new(Suite::Seal, &[0; 20], &[0; 4], &[], b"aad", Isa::Portable).is_err());
}

#[test]
fn many_callers_share_the_pool() {
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for jobs in 0..200 {
                    let doubled = crate::pool::map(0..jobs, 4, |job| 2 * job);
                    assert!(doubled.into_iter().eq((0..2 * jobs).step_by(2)));
                }
            });
        }
    });
}

#[test]
fn groups_are_even_and_keep_every_thread_busy() {
    let sizes = |jobs, threads| crate::pool::map_groups(0..jobs, 8, threads, |group| group.len());
    assert_eq!(sizes(0, 2), []);
    assert_eq!(sizes(1, 2), [1]);
    assert_eq!(sizes(9, 1), [5, 4]);
    assert_eq!(sizes(16, 2), [8, 8]);
    assert_eq!(sizes(16, 3), [6, 5, 5]);
}
