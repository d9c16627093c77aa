//! The CRC-32 of a batch's plaintext, which a caller may do without.

use crc32fast::Hasher;

pub struct Crc(Option<Hasher>);

impl Crc {
    pub fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(Hasher::new))
    }

    pub fn update(&mut self, plaintext: &[u8]) {
        if let Some(hasher) = &mut self.0 {
            hasher.update(plaintext);
        }
    }

    /// The CRC of the parts' plaintexts end to end, or 0 if none was wanted.
    pub fn join(parts: Vec<Self>) -> u32 {
        let hashers = parts.into_iter().filter_map(|part| part.0);
        let whole = hashers.reduce(|mut whole, part| {
            whole.combine(&part);
            whole
        });
        whole.map_or(0, Hasher::finalize)
    }
}
