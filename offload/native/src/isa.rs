//! The run-time choice between the paths of our own kernels.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Detected),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Proof that the processor has an instruction set: only this module can make one.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detected(());

#[cfg(target_arch = "x86_64")]
impl Detected {
    /// Whether carry-less multiplication works on both 128-bit and 256-bit registers.
    pub fn has_vpclmulqdq(self) -> bool {
        is_x86_feature_detected!("pclmulqdq") && is_x86_feature_detected!("vpclmulqdq")
    }
}

impl Isa {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return Self::Avx2(Detected(()));
        }
        #[cfg(target_arch = "aarch64")]
        if cfg!(target_feature = "neon") {
            return Self::Neon;
        }
        Self::Portable
    }
}
