//! AES-CCM (NIST SP 800-38C) with a 12-byte nonce and a 16-byte tag, on several messages at once.

use crate::aes::{Aes, Lane};
use crate::buffer::xor;
use crate::cipher::{Block, Nonce, TOO_LONG, Tag};
use crate::error::Invalid;

/// The standard's q: the bytes that the nonce leaves for a length or a counter.
const Q: u8 = 3;
/// The flags of the first block: the tag's size, and q.
const FLAGS: u8 = ((16 - 2) / 2) << 3 | (Q - 1);
const HAS_AAD: u8 = 1 << 6;

pub struct Message<'a> {
    nonce: Nonce,
    /// The first block and the associated data, formatted for the CBC-MAC.
    head: Vec<u8>,
    pub body: &'a mut [u8],
}

impl<'a> Message<'a> {
    pub fn new(nonce: Nonce, aad: &[u8], body: &'a mut [u8]) -> Result<Self, Invalid> {
        if body.len() >= 1 << (8 * Q) {
            return Err(TOO_LONG);
        }
        let flags = if aad.is_empty() {
            FLAGS
        } else {
            FLAGS | HAS_AAD
        };
        let mut head = Vec::with_capacity(aad.len() + 48);
        head.extend(block(flags, &nonce, body.len() as u32));
        match aad.len() {
            0 => {}
            len @ ..0xff00 => head.extend((len as u16).to_be_bytes()),
            len => {
                head.extend([0xff, 0xfe]);
                head.extend(u32::try_from(len).map_err(|_| TOO_LONG)?.to_be_bytes());
            }
        }
        head.extend(aad);
        head.resize(head.len().next_multiple_of(16), 0);
        Ok(Self { nonce, head, body })
    }

    fn counter(&self, number: u32) -> Block {
        block(Q - 1, &self.nonce, number)
    }
}

fn block(flags: u8, nonce: &Nonce, number: u32) -> Block {
    let mut block = u128::from(number).to_be_bytes();
    block[0] = flags;
    block[1..13].copy_from_slice(nonce);
    block
}

pub struct Ccm(pub Aes);

impl Ccm {
    /// Encrypts each body in place, and returns the tags.
    pub fn encrypt(&self, messages: &mut [Message]) -> Vec<Tag> {
        let tags = self.tags(messages);
        self.apply_ctr(messages);
        tags
    }

    /// Decrypts each body in place. Returns the tags that genuine messages would have.
    #[must_use]
    pub fn decrypt(&self, messages: &mut [Message]) -> Vec<Tag> {
        self.apply_ctr(messages);
        self.tags(messages)
    }

    fn apply_ctr(&self, messages: &mut [Message]) {
        for message in messages {
            self.0.apply_ctr(&message.counter(1), message.body);
        }
    }

    /// The tags of messages whose bodies are plaintext.
    fn tags(&self, messages: &mut [Message]) -> Vec<Tag> {
        let mut macs = vec![Tag::default(); messages.len()];
        self.absorb(
            &mut macs,
            messages.iter_mut().map(|message| &mut message.head[..]),
        );
        self.absorb(
            &mut macs,
            messages.iter_mut().map(|message| &mut *message.body),
        );
        for (mac, message) in macs.iter_mut().zip(messages) {
            let ragged = message.body.as_chunks::<16>().1;
            if !ragged.is_empty() {
                xor(mac, ragged);
                self.0.encrypt_block(mac);
            }
            let mut mask = message.counter(0);
            self.0.encrypt_block(&mut mask);
            xor(mac, &mask);
        }
        macs
    }

    /// Continues each CBC-MAC over the whole blocks of its part.
    fn absorb<'a>(&self, macs: &mut [Tag], parts: impl Iterator<Item = &'a mut [u8]>) {
        let lanes = macs
            .iter()
            .zip(parts)
            .map(|(&mac, part)| Lane::new(mac, part));
        let mut lanes: Vec<_> = lanes.collect();
        self.0.cbc_mac(&mut lanes);
        for (mac, lane) in macs.iter_mut().zip(lanes) {
            *mac = lane.chain;
        }
    }
}
