//! The ways in which a call fails: by the fault of the caller, the data or an accelerator.

/// An argument that is out of range or disagrees with another.
#[derive(Debug, PartialEq, Eq)]
pub struct Invalid(pub &'static str);

/// The number of a frame with an unexpected length header or a wrong tag.
#[derive(Debug, PartialEq, Eq)]
pub struct BadFrame(pub u64);

/// The number of a frame whose keystream does not match its digest.
#[derive(Debug, PartialEq, Eq)]
pub struct WrongKeystream(pub u64);

pub fn require(condition: bool, message: &'static str) -> Result<(), Invalid> {
    condition.then_some(()).ok_or(Invalid(message))
}
