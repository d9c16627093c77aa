//! An epoch's keys, and how each suite seals and opens frames under them.
//!
//! Opening may write plaintext before it knows the tag. Its caller discards the output of a failure.

use std::mem::MaybeUninit;

use crate::aead::{Aead, Text};
use crate::aes::{self, Aes, Lane};
use crate::buffer::{Cursor, STRIP, Writer, assume_written};
use crate::ccm::{Ccm, Message};
use crate::cipher::{Block, Cipher, Stream};
use crate::crc::Crc;
use crate::error::{BadFrame, Invalid};
use crate::frame::Frame;
use crate::gmac::Gmac;
use crate::isa::Isa;
use crate::shape::{Opening, Sealing};
use crate::suite::Suite;

const WITHIN_LIMITS: &str = "a frame is within every mode's limit";

/// An epoch's cipher key, MAC key and IV key, each in a field of 32 bytes.
pub fn split_keys(keys: &[u8]) -> Result<[&[u8; 32]; 3], Invalid> {
    match keys.as_chunks() {
        ([cipher_key, mac_key, iv_key], []) => Ok([cipher_key, mac_key, iv_key]),
        _ => Err(Invalid("an epoch's keys are 96 bytes")),
    }
}

/// An epoch's keys, expanded and ready for any of its frames.
pub enum Epoch {
    Aead(Box<dyn Aead>),
    Ccm(Ccm),
    Cbc(Cbc),
    Stream(Stream, Gmac),
}

impl Epoch {
    pub fn new(suite: Suite, keys: &[u8], isa: Isa) -> Result<Self, Invalid> {
        let [cipher_key, mac_key, iv_key] = split_keys(keys)?;
        let cipher = Cipher::new(suite, &cipher_key[..suite.key_len()], isa)?;
        Ok(match cipher {
            Cipher::Aead(aead) => Self::Aead(aead),
            Cipher::Ccm(ccm) => Self::Ccm(ccm),
            Cipher::Cbc(aes) => Self::Cbc(Cbc {
                aes,
                // Single blocks need no kernel.
                iv_key: Aes::new(&iv_key[..suite.key_len()], Isa::Portable)?,
                gmac: Gmac::new(mac_key, isa),
            }),
            Cipher::Stream(stream) => Self::Stream(stream, Gmac::new(mac_key, isa)),
        })
    }

    /// How many frames are best given to `seal` at once.
    pub fn lanes_for_sealing(&self) -> usize {
        match self {
            Self::Ccm(_) | Self::Cbc(_) => aes::LANES,
            Self::Aead(_) | Self::Stream(..) => 1,
        }
    }

    /// How many frames are best given to `open` at once.
    pub fn lanes_for_opening(&self) -> usize {
        match self {
            Self::Ccm(_) => aes::LANES,
            Self::Aead(_) | Self::Cbc(_) | Self::Stream(..) => 1,
        }
    }

    /// Writes each frame's ciphertext and tag. The plaintext also goes to `crc`.
    pub fn seal(&self, jobs: Vec<Sealing>, crc: &mut Crc) {
        match self {
            Self::Aead(aead) => jobs
                .into_iter()
                .for_each(|job| seal_aead(&**aead, job, crc)),
            Self::Ccm(ccm) => seal_ccm(ccm, jobs, crc),
            Self::Cbc(cbc) => cbc.seal(jobs, crc),
            Self::Stream(stream, gmac) => {
                for job in jobs {
                    let body = gather(job.frame, job.plaintext, job.ciphertext, crc);
                    stream.apply(0, job.frame.offset_in_epoch(), body);
                    Writer::copy(&job.frame.gmac(gmac, body), job.tag);
                }
            }
        }
    }

    /// Writes each frame's plaintext, which also goes to `crc`, or names the first bad frame.
    pub fn open(&self, jobs: Vec<Opening>, crc: &mut Crc) -> Result<(), BadFrame> {
        let mut jobs = jobs.into_iter();
        match self {
            Self::Aead(aead) => jobs.try_for_each(|job| open_aead(&**aead, job, crc)),
            Self::Ccm(ccm) => open_ccm(ccm, jobs, crc),
            Self::Cbc(cbc) => jobs.try_for_each(|job| cbc.open(job, crc)),
            Self::Stream(stream, gmac) => jobs.try_for_each(|job| {
                let body = Writer::copy(job.stored.ciphertext, job.plaintext);
                job.frame.check(job.stored, &job.frame.gmac(gmac, body))?;
                stream.apply(0, job.frame.offset_in_epoch(), body);
                crc.update(body);
                Ok(())
            }),
        }
    }
}

/// Fills `out` with a frame's plaintext and its padding, to be encrypted in place.
fn gather<'a>(
    frame: Frame,
    mut plaintext: Cursor,
    out: &'a mut [MaybeUninit<u8>],
    crc: &mut Crc,
) -> &'a mut [u8] {
    let padding = &[0; 15][..out.len() - frame.len];
    let mut out = Writer::new(out);
    plaintext.advance(frame.len, |run| {
        // In alternate strips, the copy's memory traffic hides behind the CRC's arithmetic.
        for strip in run.chunks(STRIP) {
            crc.update(strip);
            out.push(strip);
        }
    });
    out.push(padding);
    out.into_written()
}

fn seal_aead(aead: &dyn Aead, job: Sealing, crc: &mut Crc) {
    let frame = job.frame;
    let text = match job.plaintext.peek(frame.len) {
        Some(plaintext) if !aead.copies() => {
            crc.update(plaintext);
            Text::OutOfPlace(plaintext, job.ciphertext)
        }
        _ => Text::InPlace(gather(frame, job.plaintext, job.ciphertext, crc)),
    };
    let tag = aead.seal(&frame.nonce(), &frame.header(), text);
    Writer::copy(&tag.expect(WITHIN_LIMITS), job.tag);
}

fn open_aead(aead: &dyn Aead, job: Opening, crc: &mut Crc) -> Result<(), BadFrame> {
    let (frame, stored) = (job.frame, job.stored);
    let text = Text::OutOfPlace(stored.ciphertext, job.plaintext);
    frame.accept(
        stored,
        aead.open(&frame.nonce(), &frame.header(), text, stored.tag),
    )?;
    // SAFETY: the AEAD has succeeded, and so has written its whole output.
    crc.update(unsafe { assume_written(job.plaintext) });
    Ok(())
}

fn ccm_message(frame: Frame, body: &mut [u8]) -> Message<'_> {
    Message::new(frame.nonce(), &frame.header(), body).expect(WITHIN_LIMITS)
}

fn seal_ccm(ccm: &Ccm, jobs: Vec<Sealing>, crc: &mut Crc) {
    let (mut messages, mut rooms) = (Vec::new(), Vec::new());
    for job in jobs {
        let body = gather(job.frame, job.plaintext, job.ciphertext, crc);
        messages.push(ccm_message(job.frame, body));
        rooms.push(job.tag);
    }
    for (tag, room) in ccm.encrypt(&mut messages).iter().zip(rooms) {
        Writer::copy(tag, room);
    }
}

fn open_ccm<'a>(
    ccm: &Ccm,
    jobs: impl Iterator<Item = Opening<'a>>,
    crc: &mut Crc,
) -> Result<(), BadFrame> {
    let (mut messages, mut frames) = (Vec::new(), Vec::new());
    for job in jobs {
        let body = Writer::copy(job.stored.ciphertext, job.plaintext);
        messages.push(ccm_message(job.frame, body));
        frames.push((job.frame, job.stored));
    }
    let tags = ccm.decrypt(&mut messages);
    for (((frame, stored), tag), message) in frames.into_iter().zip(tags).zip(messages) {
        frame.check(stored, &tag)?;
        crc.update(message.body);
    }
    Ok(())
}

pub struct Cbc {
    aes: Aes,
    iv_key: Aes,
    gmac: Gmac,
}

impl Cbc {
    fn iv(&self, frame: Frame) -> Block {
        let mut iv = Block::default();
        iv[..12].copy_from_slice(&frame.nonce());
        self.iv_key.encrypt_block(&mut iv);
        iv
    }

    fn seal(&self, jobs: Vec<Sealing>, crc: &mut Crc) {
        let mut frames = Vec::new();
        for job in jobs {
            let body = gather(job.frame, job.plaintext, job.ciphertext, crc);
            frames.push((job.frame, body, job.tag));
        }
        let lanes = frames
            .iter_mut()
            .map(|(frame, body, _)| Lane::new(self.iv(*frame), body));
        self.aes.encrypt_cbc(&mut lanes.collect::<Vec<_>>());
        for (frame, body, tag) in frames {
            Writer::copy(&frame.gmac(&self.gmac, body), tag);
        }
    }

    fn open(&self, job: Opening, crc: &mut Crc) -> Result<(), BadFrame> {
        let (frame, ciphertext) = (job.frame, job.stored.ciphertext);
        let mut hash = frame.start_gmac(&self.gmac);
        self.aes
            .hash_and_decrypt_cbc(&self.iv(frame), ciphertext, &mut hash, job.plaintext);
        frame.check(
            job.stored,
            &frame.finish_gmac(&self.gmac, hash, ciphertext.len()),
        )?;
        // SAFETY: the decryption has filled its output.
        crc.update(unsafe { assume_written(job.plaintext) });
        Ok(())
    }
}
