//! ChaCha20-Poly1305 from the system's OpenSSL, which Python's `hashlib` also uses.
//!
//! The library is found at run time, so that a build needs neither its headers nor its sources.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use zeroize::Zeroizing;

use super::{Aead, Algorithm, Text, ring};
use crate::cipher::{Nonce, TOO_LONG, Tag};
use crate::error::Invalid;

/// The releases whose interface is declared below.
const LIBRARIES: [&CStr; 2] = [c"libcrypto.so.3", c"libcrypto.so.4"];
const EVP_CTRL_AEAD_GET_TAG: c_int = 0x10;
const EVP_CTRL_AEAD_SET_TAG: c_int = 0x11;

/// Gives nothing for a key of the wrong size, or if the system's library is missing, withholds the
/// cipher (as in FIPS mode) or disagrees with `ring`.
pub fn chacha20_poly1305(key: &[u8]) -> Option<Box<dyn Aead>> {
    static LIBCRYPTO: OnceLock<Option<Libcrypto>> = OnceLock::new();
    let load = || {
        LIBRARIES
            .into_iter()
            .filter_map(Libcrypto::load)
            .find(Libcrypto::agrees_with_ring)
    };
    Some(Box::new(Keyed {
        libcrypto: LIBCRYPTO.get_or_init(load).as_ref()?,
        key: Zeroizing::new(key.try_into().ok()?),
    }))
}

type Handle = *mut c_void;

struct Libcrypto {
    cipher: Handle,
    context_new: unsafe extern "C" fn() -> Handle,
    context_free: unsafe extern "C" fn(Handle),
    control: unsafe extern "C" fn(Handle, c_int, c_int, *mut c_void) -> c_int,
    init: unsafe extern "C" fn(Handle, Handle, *const u8, *const u8, c_int, *const c_void) -> c_int,
    update: unsafe extern "C" fn(Handle, *mut u8, *mut c_int, *const u8, c_int) -> c_int,
    finish: unsafe extern "C" fn(Handle, *mut u8, *mut c_int) -> c_int,
    clear_errors: unsafe extern "C" fn(),
}

// SAFETY: a fetched cipher never changes, belongs to no thread, and is never freed here.
unsafe impl Send for Libcrypto {}
// SAFETY: as above.
unsafe impl Sync for Libcrypto {}

/// The function `name` of `library`, whose type must be `F`.
unsafe fn function<F>(library: Handle, name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the library, and that `F` is that function's pointer type.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

impl Libcrypto {
    fn load(name: &CStr) -> Option<Self> {
        type Fetch = unsafe extern "C" fn(Handle, *const c_char, *const c_char) -> Handle;
        // SAFETY: the types are those of OpenSSL's `evp.h` and `err.h`. The library stays loaded.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            if library.is_null() {
                return None;
            }
            let fetch: Fetch = function(library, c"EVP_CIPHER_fetch")?;
            let loaded = Self {
                context_new: function(library, c"EVP_CIPHER_CTX_new")?,
                context_free: function(library, c"EVP_CIPHER_CTX_free")?,
                control: function(library, c"EVP_CIPHER_CTX_ctrl")?,
                init: function(library, c"EVP_CipherInit_ex2")?,
                update: function(library, c"EVP_CipherUpdate")?,
                finish: function(library, c"EVP_CipherFinal_ex")?,
                clear_errors: function(library, c"ERR_clear_error")?,
                cipher: fetch(null_mut(), c"ChaCha20-Poly1305".as_ptr(), null()),
            };
            (loaded.clear_errors)();
            (!loaded.cipher.is_null()).then_some(loaded)
        }
    }

    /// Tries a message that is long enough for the widest loops, and ragged.
    fn agrees_with_ring(&self) -> bool {
        let (key, nonce, aad) = ([1; 32], [2; 12], [3; 16]);
        let (mut ours, mut theirs, mut tag) = ([4; 4099], [4; 4099], Tag::default());
        let expected = ring::new(Algorithm::ChaCha20Poly1305, &key)
            .and_then(|ring| ring.seal(&nonce, &aad, Text::InPlace(&mut theirs)));
        self.run(true, &key, &nonce, &aad, Text::InPlace(&mut ours), &mut tag)
            && (Ok(tag), ours) == (expected, theirs)
    }

    /// Seals, giving `tag`, or opens, checking it. Returns whether every step succeeded.
    fn run(
        &self,
        sealing: bool,
        key: &[u8; 32],
        nonce: &Nonce,
        aad: &[u8],
        mut text: Text,
        tag: &mut Tag,
    ) -> bool {
        let (input, out, len) = text.pointers();
        let (Ok(len), Ok(aad_len)) = (c_int::try_from(len), c_int::try_from(aad.len())) else {
            return false;
        };
        let (mut written, mut nothing) = (0, Tag::default());
        // SAFETY: the key, the nonce and the tag have the cipher's sizes, and the other pointers
        // come with their lengths. The context lives until it is freed, which also wipes it.
        unsafe {
            let context = (self.context_new)();
            let mut move_tag = |how| (self.control)(context, how, 16, tag.as_mut_ptr().cast()) == 1;
            let succeeded = !context.is_null()
                && (self.init)(
                    context,
                    self.cipher,
                    key.as_ptr(),
                    nonce.as_ptr(),
                    sealing.into(),
                    null(),
                ) == 1
                && (sealing || move_tag(EVP_CTRL_AEAD_SET_TAG))
                && (self.update)(context, null_mut(), &mut written, aad.as_ptr(), aad_len) == 1
                && (self.update)(context, out, &mut written, input, len) == 1
                && written == len
                && (self.finish)(context, nothing.as_mut_ptr(), &mut written) == 1
                && (!sealing || move_tag(EVP_CTRL_AEAD_GET_TAG));
            (self.context_free)(context);
            if !succeeded {
                // Python's `ssl` reads this thread's queue of errors, and would take ours as its own.
                (self.clear_errors)();
            }
            succeeded
        }
    }
}

struct Keyed {
    libcrypto: &'static Libcrypto,
    key: Zeroizing<[u8; 32]>,
}

impl Aead for Keyed {
    fn seal(&self, nonce: &Nonce, aad: &[u8], text: Text) -> Result<Tag, Invalid> {
        let mut tag = Tag::default();
        let sealed = self
            .libcrypto
            .run(true, &self.key, nonce, aad, text, &mut tag);
        sealed.then_some(tag).ok_or(TOO_LONG)
    }

    fn open(&self, nonce: &Nonce, aad: &[u8], text: Text, &(mut tag): &Tag) -> bool {
        self.libcrypto
            .run(false, &self.key, nonce, aad, text, &mut tag)
    }
}
