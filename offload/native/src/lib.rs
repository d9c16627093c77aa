//! Strongroom's CPU ciphers: one call seals or opens a batch of frames.
//!
//! Each layer uses only those after it: `python`; `batch`, `twin` and `bare`; `epoch`; `shape`;
//! `frame`; `cipher`; `aead`, `ccm`, `des` and `seal`; `aes`; `gmac`; `vector`.
//! `docs/internals/cpu-kernels.md` explains the design. Beside them, `records` seals small records,
//! and `texts` opens and sorts many of them at once.

mod aead;
mod aes;
pub mod bare;
pub mod batch;
mod buffer;
mod ccm;
mod cipher;
mod crc;
mod des;
mod epoch;
pub mod error;
mod frame;
mod gmac;
pub mod isa;
mod pool;
// Left out of the test binary, which then needs no libpython.
#[cfg(not(test))]
mod python;
pub mod records;
pub mod seal;
pub mod shape;
pub mod suite;
#[cfg(test)]
mod tests;
pub mod texts;
pub mod twin;
#[cfg(target_arch = "x86_64")]
mod vector;
