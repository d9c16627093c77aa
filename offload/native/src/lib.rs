//! Strongroom's CPU ciphers: one call seals or opens a batch of frames.
//!
//! Each layer uses only those after it: `python`; `batch` and `bare`; `frame`; `cipher` and
//! `gmac`; `des` and `seal`. `docs/internals/cpu-kernels.md` explains the design. Beside them,
//! `records` seals small records, and `texts` opens and sorts many of them at once.

pub mod bare;
pub mod batch;
mod buffer;
mod cipher;
mod des;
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
