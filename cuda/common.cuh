// What the host hands to the kernels of AES-GCM and ChaCha20-Poly1305, and helpers for every kernel.
// offload/devices/gpu/layout.py builds these records.
//
// Those kernels take the same four pointers. `source` starts with the raw keys, and `target` with a
// verdict for each frame. Every body starts at a multiple of 16 and has room to end at one, so the
// ciphers move whole 16-byte words. What they write past a ragged end, the tag later covers.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

#define DEVICE static __device__ __forceinline__
// Asking for only two blocks to a multiprocessor stops ptxas from spilling to fit one more.
#define ENTRY(threads) extern "C" __global__ void __launch_bounds__(threads, 2)
#define KERNEL(threads, name)                                                               \
    ENTRY(threads) name(const Frame* __restrict__ frames, Schedule* __restrict__ schedules, \
                        const u8* __restrict__ source, u8* __restrict__ target)

constexpr u32 TAG_THREADS = 128;

struct Frame {
    uint4 header;  // The length header that is written, or that must be found.
    u32 nonce[3];
    u32 key;       // Which raw key and which schedule.
    u64 counter;   // Of the body's first cipher block.
    u32 source;    // Where the body starts in each buffer.
    u32 target;
    u32 length;
    u32 aad;       // Where the associated data starts in `source`.
    u32 aad_length;
};

struct RawKey {
    u32 words[8];
    u32 size;
};

// All that gcm_set_up derives from one raw key.
struct Schedule {
    uint4 aes_keys[15];
    u32 aes_rounds;
    uint4 ghash_powers[TAG_THREADS];  // H^1 to H^TAG_THREADS.
    uint4 ghash_table[512];
};

static_assert(sizeof(Frame) == 64 && sizeof(RawKey) == 36 && sizeof(Schedule) == 10496,
              "layout.py relies on these sizes");

DEVICE const RawKey& raw_key(const u8* source, u32 index) {
    return reinterpret_cast<const RawKey*>(source)[index];
}

DEVICE u32 rotl(u32 x, u32 bits) { return __funnelshift_l(x, x, bits); }
DEVICE u32 rotr(u32 x, u32 bits) { return __funnelshift_r(x, x, bits); }
DEVICE u32 swap_bytes(u32 x) { return __byte_perm(x, 0, 0x0123); }

DEVICE uint4 swap_bytes(uint4 v) {
    return make_uint4(swap_bytes(v.x), swap_bytes(v.y), swap_bytes(v.z), swap_bytes(v.w));
}

DEVICE uint4 operator^(uint4 a, uint4 b) {
    return make_uint4(a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w);
}

DEVICE uint4 zeros() { return make_uint4(0, 0, 0, 0); }
DEVICE u32 words_in(u32 bytes) { return (bytes + 15) / 16; }

DEVICE const uint4* words_at(const u8* buffer, u32 offset) {
    return reinterpret_cast<const uint4*>(buffer + offset);
}

DEVICE uint4* words_at(u8* buffer, u32 offset) { return reinterpret_cast<uint4*>(buffer + offset); }

// The whole block copies a table. A barrier must follow.
DEVICE void copy_together(uint4* to, const uint4* from, u32 count) {
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}
