//! Opens the envelopes (`docs/reference/format.md`) of many short texts in one call, or sorts them.
//!
//! Texts travel end to end in one buffer, each followed by a zero byte.

use crate::error::{Invalid, require};
use crate::records::OneTimeKey;

pub const ID_LEN: usize = 16;
/// The version, the root key's generation and the salt.
const HEAD_LEN: usize = 1 + 4 + 32;

pub struct Opener<'a> {
    pub keys: Vec<(u32, &'a [u8])>,
    pub info: &'a [u8],
    pub store_id: &'a [u8],
}

impl Opener<'_> {
    /// Opens the envelope at each span of `data`. One that fails leaves an empty text.
    pub fn open_all(&self, ids: &[u8], data: &[u8], spans: &[u8]) -> Result<Vec<u8>, Invalid> {
        let (ids, stray_id) = ids.as_chunks::<ID_LEN>();
        let (ends, stray_end) = spans.as_chunks();
        require(
            stray_id.is_empty() && stray_end.is_empty() && ends.len() == 2 * ids.len(),
            "there must be one span for each id",
        )?;
        let offset = |end| usize::try_from(u64::from_ne_bytes(end)).unwrap_or(usize::MAX);
        let (mut texts, mut scratch) = (Vec::new(), Vec::new());
        for (id, &[start, end]) in ids.iter().zip(ends.as_chunks().0) {
            let sealed = data
                .get(offset(start)..offset(end))
                .ok_or(Invalid("a span lies outside the data"))?;
            let padded = self.open(id, sealed, &mut scratch).unwrap_or_default();
            texts.extend(padded.iter().take_while(|&&byte| byte != 0));
            texts.push(0);
        }
        Ok(texts)
    }

    fn open<'s>(&self, id: &[u8], sealed: &[u8], scratch: &'s mut Vec<u8>) -> Option<&'s [u8]> {
        let (head, body) = sealed.split_first_chunk::<HEAD_LEN>()?;
        let [_, a, b, c, d, salt @ ..] = head;
        let generation = u32::from_be_bytes([*a, *b, *c, *d]);
        let (_, root) = self.keys.iter().find(|(n, _)| *n == generation)?;

        scratch.clear();
        for part in [head, self.store_id, id, body] {
            scratch.extend_from_slice(part);
        }
        let (bound_to, body) = scratch.split_at_mut(HEAD_LEN + self.store_id.len() + id.len());
        OneTimeKey::new(root, salt, self.info).open(body, bound_to)
    }
}

/// The numbers of a table's rows, 8 bytes each, in the order of its first column, then its next.
pub fn sort(columns: &[&[u8]]) -> Result<Vec<u8>, Invalid> {
    let columns: Vec<Vec<&[u8]>> = columns.iter().map(|column| split(column)).collect();
    let (first, others) = columns.split_first().ok_or(Invalid("a column is needed"))?;
    require(
        others.iter().all(|column| column.len() == first.len()),
        "the columns differ in length",
    )?;
    let rest_of = |row: usize| others.iter().map(move |column| column[row]);
    let mut rows: Vec<(&[u8], usize)> = first.iter().copied().zip(0..).collect();
    rows.sort_by(|a, b| a.0.cmp(b.0).then_with(|| rest_of(a.1).cmp(rest_of(b.1))));
    Ok(rows
        .iter()
        .flat_map(|&(_, row)| (row as u64).to_ne_bytes())
        .collect())
}

fn split(texts: &[u8]) -> Vec<&[u8]> {
    let mut texts: Vec<&[u8]> = texts.split(|&byte| byte == 0).collect();
    texts.pop();
    texts
}
