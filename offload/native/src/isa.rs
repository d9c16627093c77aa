//! The run-time choice between instruction sets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Portable,
    /// AVX2, and perhaps more.
    #[cfg(target_arch = "x86_64")]
    Avx2(Extensions),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Proof that the processor has AVX2 and these instruction sets: only this module can make one.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extensions {
    aes: bool,
    vaes: bool,
    avx512: bool,
    #[cfg(test)]
    emulates_avx512: bool,
}

#[cfg(target_arch = "x86_64")]
impl Extensions {
    fn detect() -> Option<Self> {
        use std::is_x86_feature_detected as has;
        let aes = has!("aes") && has!("pclmulqdq");
        has!("avx2").then(|| Self {
            aes,
            vaes: aes && has!("vaes") && has!("vpclmulqdq"),
            avx512: has!("avx512f") && has!("avx512bw"),
            #[cfg(test)]
            emulates_avx512: false,
        })
    }

    /// AES-NI and PCLMULQDQ.
    pub fn has_aes(self) -> bool {
        self.aes
    }

    /// VAES and VPCLMULQDQ, as well as their 128-bit forms.
    pub fn has_vaes(self) -> bool {
        self.vaes
    }

    /// AVX-512 F and BW.
    pub fn has_avx512(self) -> bool {
        self.avx512
    }

    /// Whether to run the code for AVX-512, with its 512-bit registers in software.
    #[cfg(test)]
    pub fn emulates_avx512(self) -> bool {
        self.emulates_avx512
    }
}

impl Isa {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(extensions) = Extensions::detect() {
            return Self::Avx2(extensions);
        }
        #[cfg(target_arch = "aarch64")]
        if cfg!(target_feature = "neon") {
            return Self::Neon;
        }
        Self::Portable
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(extensions) if extensions.avx512 => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon => "NEON",
        }
    }

    /// Every choice that this processor can run, beginning with the portable one.
    #[cfg(test)]
    pub fn all() -> Vec<Self> {
        let mut all = vec![Self::Portable, Self::best()];
        all.dedup();
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(best) = Self::best() {
            // As on Zen 3, Skylake's Xeons and Haswell, and then with emulation.
            let lesser = [
                (true, false, false),
                (false, true, false),
                (false, false, false),
                (false, false, true),
            ];
            for (vaes, avx512, emulates_avx512) in lesser {
                let isa = Self::Avx2(Extensions {
                    vaes: vaes && best.vaes,
                    avx512: avx512 && best.avx512,
                    emulates_avx512,
                    ..best
                });
                if !all.contains(&isa) {
                    all.push(isa);
                }
            }
        }
        all
    }
}
