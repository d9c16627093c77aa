//! One stored frame: `length header | ciphertext | tag`. See `docs/reference/format.md`.

use std::mem::MaybeUninit;

use crc32fast::Hasher;
use subtle::ConstantTimeEq;

use crate::buffer::{Cursor, STRIP, Writer};
use crate::cipher::{Aead, Aes, Cipher, Nonce, Stream, Tag};
use crate::error::{BadFrame, Invalid};
use crate::gmac::Gmac;
use crate::isa::Isa;
use crate::suite::Suite;

/// Plaintext bytes in every frame but a blob's last.
pub const FRAME: usize = 65536;
pub const EPOCH_FRAMES: u64 = 64;
pub const HEADER: usize = 16;
pub const OVERHEAD: usize = HEADER + size_of::<Tag>();

/// What a length header says.
#[derive(Clone, Copy)]
pub struct Frame {
    pub len: usize,
    pub last: bool,
    pub number: u64,
}

impl Frame {
    pub fn header(self) -> [u8; HEADER] {
        ((self.len as u128) << 96 | u128::from(self.last) << 64 | u128::from(self.number))
            .to_be_bytes()
    }

    pub fn nonce(self) -> Nonce {
        let mut nonce = Nonce::default();
        nonce[4..].copy_from_slice(&self.number.to_be_bytes());
        nonce
    }

    /// The ciphertext and the tag of a stored frame, if it begins with this frame's header.
    pub fn parse(self, stored: &[u8]) -> Result<(&[u8], &Tag), BadFrame> {
        stored
            .strip_prefix(&self.header())
            .and_then(<[u8]>::split_last_chunk)
            .ok_or(BadFrame(self.number))
    }

    fn cbc_iv(self, iv_key: &Aes) -> [u8; 16] {
        let mut iv = [0; 16];
        iv[..12].copy_from_slice(&self.nonce());
        iv_key.encrypt_block(&mut iv);
        iv
    }

    pub fn offset_in_epoch(self) -> usize {
        (self.number % EPOCH_FRAMES) as usize * FRAME
    }
}

/// An epoch's cipher key, MAC key and IV key, each in a field of 32 bytes.
pub fn split_keys(keys: &[u8]) -> Result<[&[u8; 32]; 3], Invalid> {
    match keys.as_chunks() {
        ([cipher_key, mac_key, iv_key], []) => Ok([cipher_key, mac_key, iv_key]),
        _ => Err(Invalid("an epoch's keys are 96 bytes")),
    }
}

enum Construction {
    Aead(Aead),
    Cbc {
        aes: Aes,
        iv_key: Aes,
        gmac: Box<Gmac>,
    },
    Stream {
        stream: Stream,
        gmac: Box<Gmac>,
    },
}

/// An epoch's keys, expanded and ready for any of its frames.
pub struct Epoch {
    suite: Suite,
    construction: Construction,
}

impl Epoch {
    pub fn new(suite: Suite, keys: &[u8], isa: Isa) -> Result<Self, Invalid> {
        let [cipher_key, mac_key, iv_key] = split_keys(keys)?;
        let gmac = || Box::new(Gmac::new(mac_key, isa));
        let construction = match Cipher::new(suite, &cipher_key[..suite.key_len()], isa)? {
            Cipher::Aead(aead) => Construction::Aead(aead),
            Cipher::Cbc(aes) => {
                let iv_key = Aes::new(&iv_key[..suite.key_len()])?;
                Construction::Cbc {
                    aes,
                    iv_key,
                    gmac: gmac(),
                }
            }
            Cipher::Stream(stream) => Construction::Stream {
                stream,
                gmac: gmac(),
            },
        };
        Ok(Self {
            suite,
            construction,
        })
    }

    /// Fills `out`, which has the frame's stored size. The plaintext also goes to `crc`.
    pub fn seal(
        &self,
        frame: Frame,
        mut plaintext: Cursor,
        out: &mut [MaybeUninit<u8>],
        mut crc: Option<&mut Hasher>,
    ) {
        let header = frame.header();
        let mut out = Writer::new(out);
        out.push(&header);
        plaintext.advance(frame.len, |run| {
            // In alternate strips, the copy's memory traffic hides behind the CRC's arithmetic.
            for strip in run.chunks(STRIP) {
                if let Some(crc) = &mut crc {
                    crc.update(strip);
                }
                out.push(strip);
            }
        });
        out.push(&[0; 15][..self.suite.ciphertext_len(frame.len) - frame.len]);
        let tag = self.encrypt(frame, &header, &mut out.written()[HEADER..]);
        out.push(&tag);
    }

    /// Fills `out`, which has the plaintext's size, from `stored`, which has the frame's.
    ///
    /// The tag is checked over a private copy, so a caller that changes `stored` meanwhile cannot
    /// have unchecked bytes decrypted.
    pub fn open(
        &self,
        frame: Frame,
        stored: &[u8],
        out: &mut [MaybeUninit<u8>],
        crc: Option<&mut Hasher>,
    ) -> Result<(), BadFrame> {
        let header = frame.header();
        let (ciphertext, tag) = frame.parse(stored)?;
        let mut out = Writer::new(out);
        if ciphertext.len() == frame.len {
            self.decrypt(frame, &header, out.push(ciphertext), tag)?;
        } else {
            let mut padded = ciphertext.to_vec();
            self.decrypt(frame, &header, &mut padded, tag)?;
            out.push(&padded[..frame.len]);
        }
        if let Some(crc) = crc {
            crc.update(out.written());
        }
        Ok(())
    }

    fn encrypt(&self, frame: Frame, header: &[u8; HEADER], body: &mut [u8]) -> Tag {
        let nonce = &frame.nonce();
        match &self.construction {
            Construction::Aead(aead) => aead
                .seal(nonce, header, body)
                .expect("a frame is within every mode's limit"),
            Construction::Cbc { aes, iv_key, gmac } => {
                aes.encrypt_cbc(&frame.cbc_iv(iv_key), body);
                gmac.tag(nonce, header, body)
            }
            Construction::Stream { stream, gmac } => {
                stream.apply(0, frame.offset_in_epoch(), body);
                gmac.tag(nonce, header, body)
            }
        }
    }

    fn decrypt(
        &self,
        frame: Frame,
        header: &[u8; HEADER],
        body: &mut [u8],
        tag: &Tag,
    ) -> Result<(), BadFrame> {
        let nonce = &frame.nonce();
        let check = |genuine: bool| genuine.then_some(()).ok_or(BadFrame(frame.number));
        match &self.construction {
            Construction::Aead(aead) => check(aead.open(nonce, header, body, tag))?,
            Construction::Cbc { aes, iv_key, gmac } => {
                check(gmac.tag(nonce, header, body).ct_eq(tag).into())?;
                aes.decrypt_cbc(&frame.cbc_iv(iv_key), body);
            }
            Construction::Stream { stream, gmac } => {
                check(gmac.tag(nonce, header, body).ct_eq(tag).into())?;
                stream.apply(0, frame.offset_in_epoch(), body);
            }
        }
        Ok(())
    }
}
