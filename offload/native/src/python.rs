//! The module `offload._native`. Its contract is written in `offload/_native.pyi`.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyException, PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};
use pyo3::{create_exception, ffi, intern};

use crate::bare::{Bare, encrypt_frames};
use crate::batch::Batch;
use crate::cipher::Cipher;
use crate::error::{self, Invalid, require};
use crate::isa::Isa;
use crate::records::{self, OneTimeKey};
use crate::seal::trial::{self, Trial};
use crate::shape::Shape;
use crate::suite::Suite;
use crate::texts::{self, Opener};
use crate::twin::{self, Refusal, Twin};

/// Shorter work keeps the GIL: beside a busy thread, getting it back takes 5 ms.
const BRIEF_MICROS: usize = 20;
const CRC_BYTES_PER_MICRO: usize = 20_000;
const RECORD_BYTES_PER_MICRO: usize = 2_000;
const SORTED_BYTES_PER_MICRO: usize = 200;

const WRONG_STORED_SIZE: &str = "the stored size does not match the length";

create_exception!(
    offload._native,
    BadFrame,
    PyException,
    "A frame has an unexpected length header or a wrong tag. args[0] is its number."
);

create_exception!(
    offload._native,
    WrongKeystream,
    PyException,
    "A frame's keystream does not match its digest. args[0] is its number."
);

impl From<error::WrongKeystream> for PyErr {
    fn from(error::WrongKeystream(number): error::WrongKeystream) -> Self {
        WrongKeystream::new_err(number)
    }
}

impl From<Refusal> for PyErr {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Keystream(error) => error.into(),
            Refusal::Frame(error) => error.into(),
        }
    }
}

impl From<Invalid> for PyErr {
    fn from(Invalid(message): Invalid) -> Self {
        PyValueError::new_err(message)
    }
}

impl From<error::BadFrame> for PyErr {
    fn from(error::BadFrame(number): error::BadFrame) -> Self {
        BadFrame::new_err(number)
    }
}

/// Converts an integer, raising `ValueError` where PyO3 would raise `OverflowError`.
fn unsigned<T: TryFrom<u64>>(object: &Bound<'_, PyAny>) -> PyResult<T> {
    let out_of_range = || PyValueError::new_err(format!("{object} is out of range"));
    match object.extract::<u64>() {
        Ok(value) => value.try_into().map_err(|_| out_of_range()),
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => Err(out_of_range()),
        Err(error) => Err(error),
    }
}

fn to_suite(object: &Bound<'_, PyAny>) -> PyResult<Suite> {
    Ok(Suite::numbered(unsigned(object)?)?)
}

fn to_threads(object: &Bound<'_, PyAny>) -> PyResult<usize> {
    let threads = unsigned(object)?;
    require(threads > 0, "threads must be at least 1")?;
    Ok(threads)
}

fn isa(portable: bool) -> Isa {
    if portable { Isa::Portable } else { Isa::best() }
}

/// A contiguous buffer, borrowed until this is dropped.
struct Buffer(PyUntypedBuffer);

impl FromPyObject<'_, '_> for Buffer {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyUntypedBuffer::get(&object)?;
        require(buffer.is_c_contiguous(), "the buffer is not contiguous")?;
        Ok(Self(buffer))
    }
}

impl Buffer {
    fn bytes(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: the exporter keeps `len` contiguous bytes in place until the buffer is
            // released. As with `hashlib`, the caller must not write to them during the call.
            len => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }

    /// The bytes, for writing. `inputs` are all the other buffers that the call has borrowed.
    fn bytes_mut(&mut self, inputs: &[&[u8]]) -> Result<&mut [u8], Invalid> {
        require(!self.0.readonly(), "the buffer is not writable")?;
        let own = self.bytes().as_ptr_range();
        let apart = |input: &&[u8]| {
            let other = input.as_ptr_range();
            own.start.max(other.start) >= own.end.min(other.end)
        };
        require(inputs.iter().all(apart), "the buffers overlap")?;
        Ok(match self.0.len_bytes() {
            0 => &mut [],
            // SAFETY: as in `bytes`. The exporter allows writing, and no input shares the memory.
            len => unsafe { std::slice::from_raw_parts_mut(self.0.buf_ptr().cast(), len) },
        })
    }
}

/// Stored frames. A kernel may read them once for the tag and again to decrypt them, so a caller
/// that changed them meanwhile could have unchecked bytes decrypted.
struct StoredFrames {
    buffer: Buffer,
    is_immutable: bool,
}

impl FromPyObject<'_, '_> for StoredFrames {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        // A read-only view may be of memory that something else can write. Only `bytes` is safe.
        let owner = if object.is_exact_instance_of::<PyMemoryView>() {
            object.getattr(intern!(object.py(), "obj"))?
        } else {
            object.to_owned()
        };
        Ok(Self {
            buffer: object.extract()?,
            is_immutable: owner.is_exact_instance_of::<PyBytes>(),
        })
    }
}

impl StoredFrames {
    /// Bytes that cannot change: a private copy, if need be.
    fn snapshot(&self) -> Cow<'_, [u8]> {
        match self.buffer.bytes() {
            bytes if self.is_immutable => Cow::Borrowed(bytes),
            bytes => Cow::Owned(bytes.to_vec()),
        }
    }
}

fn total_len(pieces: &[&[u8]]) -> usize {
    let lengths = pieces.iter().map(|piece| piece.len());
    lengths.fold(0, usize::saturating_add)
}

/// Runs `work`, which should take about `micros`, without the GIL unless it is brief.
fn run<T: Send>(py: Python<'_>, micros: usize, work: impl FnOnce() -> T + Send) -> T {
    if micros < BRIEF_MICROS {
        work()
    } else {
        py.detach(work)
    }
}

/// Makes a `bytes` object without zeroing it. `fill` must write every byte or fail.
fn new_bytes<'py, T>(
    py: Python<'py>,
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> PyResult<T>,
) -> PyResult<(Bound<'py, PyBytes>, T)> {
    let size = len.try_into()?;
    // SAFETY: given null, CPython allocates `len` bytes for us to write, and no other code sees
    // the object before we return it. The empty object is shared, but has nothing to write.
    let (bytes, memory) = unsafe {
        let object = ffi::PyBytes_FromStringAndSize(std::ptr::null(), size);
        let bytes = Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked();
        (
            bytes,
            std::slice::from_raw_parts_mut(ffi::PyBytes_AsString(object).cast(), len),
        )
    };
    let result = fill(memory)?;
    Ok((bytes, result))
}

/// Seal a batch; return its stored frames and the plaintext's CRC-32.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the Python signature")]
fn seal<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    keys: &[u8],
    #[pyo3(from_py_with = unsigned)] first: u64,
    last: bool,
    pieces: Vec<Buffer>,
    checksum: bool,
    #[pyo3(from_py_with = to_threads)] threads: usize,
    portable: bool,
) -> PyResult<(Bound<'py, PyBytes>, u32)> {
    let pieces: Vec<&[u8]> = pieces.iter().map(Buffer::bytes).collect();
    let length = total_len(&pieces);
    let batch = Batch::new(suite, keys, first, last, length, isa(portable))?;
    new_bytes(py, batch.stored_len(), |out| {
        Ok(run(py, suite.micros(length), || {
            batch.seal(&pieces, out, checksum, threads)
        }))
    })
}

/// Check and decrypt a batch; return its plaintext and that plaintext's CRC-32.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the Python signature")]
fn open<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    keys: &[u8],
    #[pyo3(from_py_with = unsigned)] first: u64,
    last: bool,
    #[pyo3(from_py_with = unsigned)] length: usize,
    stored: StoredFrames,
    checksum: bool,
    #[pyo3(from_py_with = to_threads)] threads: usize,
    portable: bool,
) -> PyResult<(Bound<'py, PyBytes>, u32)> {
    let batch = Batch::new(suite, keys, first, last, length, isa(portable))?;
    require(
        stored.buffer.bytes().len() == batch.stored_len(),
        WRONG_STORED_SIZE,
    )?;
    new_bytes(py, length, |out| {
        Ok(run(py, suite.micros(length), || {
            batch.open(&stored.snapshot(), out, checksum, threads)
        })?)
    })
}

/// Seal a batch with keystream that was made elsewhere, and wipe that keystream.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the Python signature")]
fn seal_with<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    keys: &[u8],
    #[pyo3(from_py_with = unsigned)] first: u64,
    last: bool,
    pieces: Vec<Buffer>,
    checksum: bool,
    #[pyo3(from_py_with = to_threads)] threads: usize,
    mut keystream: Buffer,
    digest_key: &[u8],
    digests: Buffer,
) -> PyResult<(Bound<'py, PyBytes>, u32)> {
    let pieces: Vec<&[u8]> = pieces.iter().map(Buffer::bytes).collect();
    let digests = digests.bytes();
    let shape = Shape::new(suite, first, last, total_len(&pieces))?;
    let keystream = keystream.bytes_mut(&[&pieces[..], &[digests]].concat())?;
    let twin = Twin::new(shape, keys, keystream, digest_key, digests, Isa::best())?;
    new_bytes(py, shape.stored_len(), |out| {
        Ok(run(py, twin.micros(), || {
            twin.seal(&pieces, out, checksum, threads)
        })?)
    })
}

/// Open a batch with keystream that was made elsewhere, and wipe that keystream.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the Python signature")]
fn open_with<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    keys: &[u8],
    #[pyo3(from_py_with = unsigned)] first: u64,
    last: bool,
    #[pyo3(from_py_with = unsigned)] length: usize,
    stored: StoredFrames,
    checksum: bool,
    #[pyo3(from_py_with = to_threads)] threads: usize,
    mut keystream: Buffer,
    digest_key: &[u8],
    digests: Buffer,
) -> PyResult<(Bound<'py, PyBytes>, u32)> {
    let digests = digests.bytes();
    let shape = Shape::new(suite, first, last, length)?;
    require(
        stored.buffer.bytes().len() == shape.stored_len(),
        WRONG_STORED_SIZE,
    )?;
    let keystream = keystream.bytes_mut(&[stored.buffer.bytes(), digests])?;
    let twin = Twin::new(shape, keys, keystream, digest_key, digests, Isa::best())?;
    new_bytes(py, length, |out| {
        Ok(run(py, twin.micros(), || {
            twin.open(&stored.snapshot(), out, checksum, threads)
        })?)
    })
}

/// Say whether `keystream` is the start of a frame's keystream.
#[pyfunction]
fn keystream_matches(
    py: Python<'_>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    keys: &[u8],
    #[pyo3(from_py_with = unsigned)] frame: u64,
    keystream: Buffer,
) -> PyResult<bool> {
    let keystream = keystream.bytes();
    Ok(run(py, suite.micros(keystream.len()), || {
        twin::keystream_matches(suite, keys, frame, keystream, Isa::best())
    })?)
}

/// Encrypt with the suite's cipher alone, without frames.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "the Python signature")]
fn bare<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    key: &[u8],
    nonce: &[u8],
    data: Buffer,
    aad: &[u8],
    #[pyo3(from_py_with = to_threads)] threads: usize,
    portable: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let message = Bare::new(suite, key, nonce, data.bytes(), aad, isa(portable))?;
    let micros = suite.micros(message.output_len() + aad.len());
    let (output, ()) = new_bytes(py, message.output_len(), |out| {
        Ok(run(py, micros, || message.encrypt(out, threads))?)
    })?;
    Ok(output)
}

/// Encrypt each frame of `data` with the suite's cipher alone.
#[pyfunction]
fn bare_frames<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = to_suite)] suite: Suite,
    key: &[u8],
    #[pyo3(from_py_with = unsigned)] first: u64,
    data: Buffer,
    #[pyo3(from_py_with = to_threads)] threads: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let (cipher, data) = (Cipher::new(suite, key, isa(false))?, data.bytes());
    let (micros, threads) = (suite.micros(data.len()), suite.threads(data.len(), threads));
    let (output, ()) = new_bytes(py, data.len(), |out| {
        let work = || encrypt_frames(&cipher, first, data, out, threads);
        Ok(run(py, micros, work)?)
    })?;
    Ok(output)
}

/// The numbers of lanes that `seal_trial` takes on this machine.
#[pyfunction]
fn seal_lanes() -> Vec<usize> {
    trial::lane_counts()
}

/// Make SEAL's keystream with a new key every `session` bytes, and fold it into 32 KiB.
#[pyfunction]
fn seal_trial<'py>(
    py: Python<'py>,
    key: &[u8],
    #[pyo3(from_py_with = unsigned)] length: usize,
    #[pyo3(from_py_with = unsigned)] session: usize,
    #[pyo3(from_py_with = unsigned)] lanes: usize,
    #[pyo3(from_py_with = to_threads)] threads: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let trial = Trial::new(key, length, session, lanes)?;
    let folded = run(py, Suite::Seal.micros(length), || trial.fold(threads));
    Ok(PyBytes::new(py, &folded))
}

/// Continue the CRC-32 `value` over `data`, as zlib.crc32 does.
#[pyfunction]
#[pyo3(signature = (data, value = 0))]
fn crc32(py: Python<'_>, data: Buffer, #[pyo3(from_py_with = unsigned)] value: u32) -> u32 {
    let data = data.bytes();
    run(py, data.len() / CRC_BYTES_PER_MICRO, || {
        let mut crc = crc32fast::Hasher::new_with_initial(value);
        crc.update(data);
        crc.finalize()
    })
}

/// The CRC-32 of A followed by B, from those of A and B and the length of B.
#[pyfunction]
fn join_crcs(left: u32, right: u32, right_length: u64) -> u32 {
    let mut whole = crc32fast::Hasher::new_with_initial(left);
    whole.combine(&crc32fast::Hasher::new_with_initial_len(
        right,
        right_length,
    ));
    whole.finalize()
}

/// HKDF-SHA-256.
#[pyfunction]
fn derive<'py>(
    py: Python<'py>,
    key: &[u8],
    salt: &[u8],
    info: &[u8],
    #[pyo3(from_py_with = unsigned)] size: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(py, &records::derive(key, salt, info, size)?))
}

/// HMAC-SHA-256.
#[pyfunction]
fn mac<'py>(py: Python<'py>, key: &[u8], data: &[u8]) -> Bound<'py, PyBytes> {
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, key);
    PyBytes::new(py, ring::hmac::sign(&key, data).as_ref())
}

/// Seal a record under a key derived for it alone.
#[pyfunction]
fn seal_record<'py>(
    py: Python<'py>,
    key: &[u8],
    salt: &[u8],
    info: &[u8],
    plaintext: &[u8],
    bound_to: &[u8],
) -> PyResult<Bound<'py, PyBytes>> {
    let sealed = run(py, plaintext.len() / RECORD_BYTES_PER_MICRO, || {
        OneTimeKey::new(key, salt, info).seal(plaintext, bound_to)
    })?;
    Ok(PyBytes::new(py, &sealed))
}

/// Open such a record, or return None.
#[pyfunction]
fn open_record<'py>(
    py: Python<'py>,
    key: &[u8],
    salt: &[u8],
    info: &[u8],
    body: &[u8],
    bound_to: &[u8],
) -> Option<Bound<'py, PyBytes>> {
    let mut scratch = body.to_vec();
    let plaintext = run(py, body.len() / RECORD_BYTES_PER_MICRO, || {
        OneTimeKey::new(key, salt, info).open(&mut scratch, bound_to)
    })?;
    Some(PyBytes::new(py, plaintext))
}

/// Open many envelopes; return their texts, each followed by a zero byte.
#[pyfunction]
fn open_texts<'py>(
    py: Python<'py>,
    keys: Vec<(u32, Bound<'py, PyBytes>)>,
    info: &[u8],
    store_id: &[u8],
    record_ids: &[u8],
    data: &[u8],
    spans: &[u8],
) -> PyResult<Bound<'py, PyBytes>> {
    let opener = Opener {
        keys: keys.iter().map(|(n, key)| (*n, key.as_bytes())).collect(),
        info,
        store_id,
    };
    let micros = record_ids.len() / texts::ID_LEN;
    let opened = run(py, micros, || opener.open_all(record_ids, data, spans))?;
    Ok(PyBytes::new(py, &opened))
}

/// Sort a table of texts; return its rows' numbers.
#[pyfunction]
fn sort_texts<'py>(
    py: Python<'py>,
    columns: Vec<Bound<'py, PyBytes>>,
) -> PyResult<Bound<'py, PyBytes>> {
    let columns: Vec<&[u8]> = columns.iter().map(|column| column.as_bytes()).collect();
    let micros = columns.iter().map(|column| column.len()).sum::<usize>() / SORTED_BYTES_PER_MICRO;
    let rows = run(py, micros, || texts::sort(&columns))?;
    Ok(PyBytes::new(py, &rows))
}

/// Name the widest instruction set that the kernels use.
#[pyfunction]
fn instruction_set(portable: bool) -> &'static str {
    isa(portable).name()
}

/// The cores that this thread may use, within a container's CPU quota.
#[pyfunction]
fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Strongroom's CPU ciphers.
#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        BadFrame, WrongKeystream, bare, bare_frames, crc32, derive, instruction_set, join_crcs,
        keystream_matches, mac, open, open_record, open_texts, open_with, seal, seal_lanes,
        seal_record, seal_trial, seal_with, sort_texts, usable_cores,
    };
}
