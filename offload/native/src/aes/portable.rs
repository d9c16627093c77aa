//! The modes of AES on RustCrypto's block cipher, which uses the processor's AES instructions.

use aes::cipher::consts::U16;
use aes::cipher::{
    BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockModeDecrypt,
    BlockSizeUser, InnerIvInit, KeyInit, StreamCipherCore,
};
use aes::{Aes128, Aes256};
use ctr::CtrCore;
use ctr::flavors::Ctr32BE;

use super::Lane;
use crate::buffer::xor;
use crate::cipher::{Block, WRONG_KEY_SIZE};
use crate::error::Invalid;

pub enum Aes {
    Bits128(Box<Aes128>),
    Bits256(Box<Aes256>),
}

/// Evaluates an expression with the cipher, whichever its key size.
macro_rules! with {
    ($self:ident, $aes:ident => $expression:expr) => {
        match $self {
            Self::Bits128($aes) => $expression,
            Self::Bits256($aes) => $expression,
        }
    };
}

impl Aes {
    pub fn new(key: &[u8]) -> Result<Self, Invalid> {
        match key.len() {
            16 => Aes128::new_from_slice(key).map(|aes| Self::Bits128(Box::new(aes))),
            _ => Aes256::new_from_slice(key).map(|aes| Self::Bits256(Box::new(aes))),
        }
        .map_err(|_| WRONG_KEY_SIZE)
    }

    pub fn encrypt_block(&self, block: &mut Block) {
        with!(self, aes => aes.encrypt_block(block.into()));
    }

    pub fn apply_ctr(&self, counter: &Block, data: &mut [u8]) {
        with!(self, aes => CtrCore::<_, Ctr32BE>::inner_iv_init(&**aes, counter.into())
            .apply_keystream_partial(data.into()));
    }

    /// Takes whole blocks.
    pub fn decrypt_cbc(&self, iv: &Block, data: &mut [u8]) {
        let blocks = aes::Block::slice_as_chunks_mut(data).0;
        with!(self, aes => cbc::Decryptor::inner_iv_init(&**aes, iv.into()).decrypt_blocks(blocks));
    }

    pub fn advance(&self, lanes: &mut [&mut Lane], steps: usize, overwrite: bool) {
        with!(self, aes => aes.encrypt_with_backend(Advance { lanes, steps, overwrite }));
    }
}

/// Gives the lanes a block each in turn, which an out-of-order core then overlaps.
struct Advance<'a, 'b, 'c> {
    lanes: &'a mut [&'b mut Lane<'c>],
    steps: usize,
    overwrite: bool,
}

impl BlockSizeUser for Advance<'_, '_, '_> {
    type BlockSize = U16;
}

impl BlockCipherEncClosure for Advance<'_, '_, '_> {
    #[inline(always)]
    fn call<B: BlockCipherEncBackend<BlockSize = U16>>(self, aes: &B) {
        for step in 0..self.steps {
            for lane in &mut *self.lanes {
                let mut block = lane.blocks[step];
                xor(&mut block, &lane.chain);
                aes.encrypt_block_inplace((&mut block).into());
                lane.chain = block;
                if self.overwrite {
                    lane.blocks[step] = block;
                }
            }
        }
    }
}
