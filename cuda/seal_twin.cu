// The twin of seal_stream: SEAL 3.0, step by step as its specification has it. A block of 64
// threads makes a frame, and a thread one sub-block of 1 KiB: grid (frames).
//
// Each block derives the three tables for itself. Threads store their words directly, 1 KiB apart,
// which is slower than seal_stream's transposition but shares nothing with it.
#include "keystream.cuh"

constexpr u32 SEAL_TWIN_THREADS = 64;

struct TwinState {
    u32 a, b, c, d;
};

// Twenty of SHA-1's eighty steps. `w` holds the last sixteen words of the message schedule.
template <u32 QUARTER>
DEVICE void twin_sha_steps(u32 (&h)[5], u32 (&w)[16]) {
    const u32 constants[4] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
#pragma unroll
    for (u32 t = 20 * QUARTER; t < 20 * QUARTER + 20; t++) {
        const u32 choice = h[3] ^ (h[1] & (h[2] ^ h[3])), parity = h[1] ^ h[2] ^ h[3];
        const u32 majority = (h[1] & h[2]) ^ (h[3] & (h[1] ^ h[2]));
        const u32 f = QUARTER == 0 ? choice : QUARTER == 2 ? majority : parity;
        const u32 sum = rotl(h[0], 5) + f + h[4] + w[t & 15] + constants[QUARTER];
        h[4] = h[3], h[3] = h[2], h[2] = rotr(h[1], 2), h[1] = h[0], h[0] = sum;
        w[t & 15] = rotl(w[t & 15] ^ w[(t + 2) & 15] ^ w[(t + 8) & 15] ^ w[(t + 13) & 15], 1);
    }
}

// The block fills `table` with Gamma(from) onwards. One compression gives five values of Gamma.
DEVICE void twin_gamma(const u32* key, u32 from, u32 count, u32* table) {
#pragma unroll 1
    for (u32 q = from / 5 + threadIdx.x; 5 * q < from + count; q += SEAL_TWIN_THREADS) {
        u32 h[5], w[16] = {q};
#pragma unroll
        for (u32 i = 0; i < 5; i++) h[i] = swap_bytes(key[i]);
        twin_sha_steps<0>(h, w), twin_sha_steps<1>(h, w);
        twin_sha_steps<2>(h, w), twin_sha_steps<3>(h, w);
#pragma unroll
        for (u32 i = 0; i < 5; i++) {
            const u32 at = 5 * q + i;
            if (at >= from && at < from + count) table[at - from] = h[i] + swap_bytes(key[i]);
        }
    }
}

DEVICE TwinState twin_stir(const u32* T, TwinState state) {
#pragma unroll
    for (u32 i = 0; i < 4; i++) {  // Each pass does one line, and moves the next one's words up.
        state = {state.b + T[state.a >> 2 & 511], state.c, state.d, rotr(state.a, 9)};
    }
    return state;
}

KEYSTREAM_KERNEL(SEAL_TWIN_THREADS, seal_twin) {
    __shared__ u32 T[512];
    __shared__ u32 S[256];
    __shared__ u32 R[16];
    twin_gamma(request->key, 0, 512, T);
    twin_gamma(request->key, 0x1000, 256, S);
    twin_gamma(request->key, 0x2000, 16, R);
    __syncthreads();
    if (1024 * threadIdx.x >= frame_length(request)) return;

    const u64 sub_block = u64(blockIdx.x) * SEAL_TWIN_THREADS + threadIdx.x;
    const u32 n = request->counter + sub_block / 4, *r = R + sub_block % 4 * 4;
    const TwinState seed = {n ^ r[0], rotl(n, 24) ^ r[1], rotl(n, 16) ^ r[2], rotl(n, 8) ^ r[3]};
    const TwinState kept = twin_stir(T, twin_stir(T, seed));
    auto [a, b, c, d] = twin_stir(T, kept);
#pragma unroll 2
    for (u32 i = 0; i < 64; i++) {
        // The specification keeps P and Q as multiples of 4. These are the indices into T.
        u32 p = a >> 2 & 511;
        a = rotr(a, 9), b = (b + T[p]) ^ a;
        u32 q = b >> 2 & 511;
        b = rotr(b, 9), c = (c ^ T[q]) + b;
        p = (p + (c >> 2)) & 511, c = rotr(c, 9), d = (d + T[p]) ^ c;
        q = (q + (d >> 2)) & 511, d = rotr(d, 9), a = (a ^ T[q]) + d;
        p = (p + (a >> 2)) & 511, a = rotr(a, 9), b ^= T[p];
        q = (q + (b >> 2)) & 511, b = rotr(b, 9), c += T[q];
        p = (p + (c >> 2)) & 511, c = rotr(c, 9), d ^= T[p];
        q = (q + (d >> 2)) & 511, d = rotr(d, 9), a += T[q];
        const u32* s = S + 4 * i;
        stream[64 * sub_block + i] = swap_bytes(make_uint4(b + s[0], c ^ s[1], d + s[2], a ^ s[3]));
        const u32 u = i & 1 ? kept.a : kept.d, v = i & 1 ? kept.c : kept.b;
        a += u, b += v, c ^= u, d ^= v;
    }
}
