//! SEAL's generator, over any number of lanes.
//!
//! Within a sub-block each table look-up needs the one before, so one sub-block leaves a core
//! mostly waiting. Sub-blocks are independent: each lane makes one, and all advance in step.
//!
//! Everything is inlined, to be compiled with the instruction set of its caller.

use super::tables::Tables;
use super::{L, SUB_BLOCK};

/// One 32-bit register of each of `COUNT` sub-blocks.
pub trait Lanes: Copy {
    const COUNT: usize;

    fn from_fn(lane: impl Fn(usize) -> u32) -> Self;
    fn splat(word: u32) -> Self;
    fn add(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn rotr9(self) -> Self;
    /// `self & 0x7fc`: a byte offset into T.
    fn offset(self) -> Self;
    /// The word of `t` at `self.offset()`.
    fn look_up(self, t: &[u32; 512]) -> Self;
    /// XORs each lane's four words, big-endian, into its sub-block of `data` at byte `at`.
    fn output(words: [Self; 4], data: &mut [u8], at: usize);
}

/// XORs keystream into `data`, which is `V::COUNT` sub-blocks. `first` numbers the first of them,
/// counting from the start of index 0.
#[inline(always)]
pub fn apply<V: Lanes>(tables: &Tables, first: u64, data: &mut [u8]) {
    assert_eq!(data.len(), V::COUNT * SUB_BLOCK);
    let t = &tables.t;
    let seeds = [
        seed::<V>(tables, first, 0),
        seed(tables, first, 1),
        seed(tables, first, 2),
        seed(tables, first, 3),
    ];
    let stirred @ [n3, n2, n4, n1] = stir(t, stir(t, seeds));
    let [mut a, mut b, mut c, mut d] = stir(t, stirred);
    let updates = [(n1, n2), (n3, n4)];

    for (i, s) in tables.s.as_chunks::<4>().0.iter().enumerate() {
        let p = a.offset();
        a = a.rotr9();
        b = b.add(p.look_up(t)).xor(a);
        let q = b.offset();
        b = b.rotr9();
        c = c.xor(q.look_up(t)).add(b);
        let p = p.add(c).offset();
        c = c.rotr9();
        d = d.add(p.look_up(t)).xor(c);
        let q = q.add(d).offset();
        d = d.rotr9();
        a = a.xor(q.look_up(t)).add(d);

        let p = p.add(a).offset();
        a = a.rotr9();
        b = b.xor(p.look_up(t));
        let q = q.add(b).offset();
        b = b.rotr9();
        c = c.add(q.look_up(t));
        let p = p.add(c).offset();
        c = c.rotr9();
        d = d.xor(p.look_up(t));
        let q = q.add(d).offset();
        d = d.rotr9();
        a = a.add(q.look_up(t));

        let words = [
            b.add(V::splat(s[0])),
            c.xor(V::splat(s[1])),
            d.add(V::splat(s[2])),
            a.xor(V::splat(s[3])),
        ];
        V::output(words, data, 16 * i);

        let (u, v) = updates[i % 2];
        (a, b, c, d) = (a.add(u), b.add(v), c.xor(u), d.xor(v));
    }
}

/// The first value of register A, B, C or D, numbered 0 to 3.
#[inline(always)]
fn seed<V: Lanes>(tables: &Tables, first: u64, register: usize) -> V {
    const PER_INDEX: u64 = (L / SUB_BLOCK) as u64;
    V::from_fn(|lane| {
        let number = first + lane as u64;
        let (n, l) = ((number / PER_INDEX) as u32, (number % PER_INDEX) as usize);
        n.rotate_right(8 * register as u32) ^ tables.r[4 * l + register]
    })
}

#[inline(always)]
fn stir<V: Lanes>(t: &[u32; 512], [a, b, c, d]: [V; 4]) -> [V; 4] {
    let b = b.add(a.look_up(t));
    let c = c.add(b.look_up(t));
    let d = d.add(c.look_up(t));
    [a.rotr9().add(d.look_up(t)), b.rotr9(), c.rotr9(), d.rotr9()]
}
