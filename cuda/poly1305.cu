// The tag of ChaCha20-Poly1305 (RFC 8439). tag.cuh says how a frame is divided: grid (frames).
//
// Each frame has its own r, so each thread raises it to the powers that it needs.
#include "chacha20.cuh"
#include "tag.cuh"

constexpr u32 LIMB = (1u << 26) - 1;

// A number modulo 2^130 - 5 in five 26-bit limbs. A limb may run over by a bit or two.
struct Residue {
    u32 limb[5];
};

DEVICE Residue residue_of(uint4 w, u32 bit_128) {
    return {{w.x & LIMB, __funnelshift_r(w.x, w.y, 26) & LIMB, __funnelshift_r(w.y, w.z, 20) & LIMB,
             __funnelshift_r(w.z, w.w, 14) & LIMB, w.w >> 8 | bit_128 << 24}};
}

DEVICE Residue carried(u64 (&wide)[5]) {
#pragma unroll
    for (u32 i = 0; i < 4; i++) wide[i + 1] += wide[i] >> 26;
    const u64 low = (wide[0] & LIMB) + 5 * (wide[4] >> 26);
    return {{u32(low & LIMB), u32((wide[1] & LIMB) + (low >> 26)), u32(wide[2] & LIMB),
             u32(wide[3] & LIMB), u32(wide[4] & LIMB)}};
}

DEVICE Residue operator*(const Residue& a, const Residue& b) {
    u64 wide[5] = {};
#pragma unroll
    for (u32 i = 0; i < 5; i++) {
#pragma unroll
        for (u32 j = 0; j < 5; j++) {
            wide[(i + j) % 5] += u64(a.limb[i]) * (i + j < 5 ? b.limb[j] : 5 * b.limb[j]);
        }
    }
    return carried(wide);
}

// (h mod 2^130 - 5) + s, modulo 2^128. h is below twice the modulus.
DEVICE uint4 poly1305_finish(const Residue& h, uint4 s) {
    u32 too_large = 5;
#pragma unroll
    for (u32 i = 0; i < 5; i++) too_large = (h.limb[i] + too_large) >> 26;
    const u64 x = h.limb[0] + 5 * too_large + (u64(h.limb[1]) << 26) + s.x;
    const u64 y = (x >> 32) + (u64(h.limb[2]) << 20) + s.y;
    const u64 z = (y >> 32) + (u64(h.limb[3]) << 14) + s.z;
    const u64 w = (z >> 32) + (u64(h.limb[4]) << 8) + s.w;
    return make_uint4(u32(x), u32(y), u32(z), u32(w));
}

// Only thread 0's result is the tag.
DEVICE uint4 poly1305_tag(const Frame& frame, const u8* source, const uint4* body) {
    __shared__ uint4 r_and_s[2];
    __shared__ Residue sums[TAG_THREADS];
    if (threadIdx.x == 0) {
        u32 x[16];
        chacha20_block(raw_key(source, frame.key).words, frame, 0, x);
        r_and_s[0] =
            make_uint4(x[0] & 0x0fffffff, x[1] & 0x0ffffffc, x[2] & 0x0ffffffc, x[3] & 0x0ffffffc);
        r_and_s[1] = make_uint4(x[4], x[5], x[6], x[7]);
    }
    __syncthreads();

    // Squaring r ends at r^N, and on the way gives r * r^(N - 1 - t).
    Residue stride = residue_of(r_and_s[0], 0), lacking = stride;
#pragma unroll 1
    for (u32 bit = 1; bit < TAG_THREADS; bit *= 2) {
        if ((TAG_THREADS - 1 - threadIdx.x) & bit) lacking = lacking * stride;
        stride = stride * stride;
    }

    const uint4 lengths = make_uint4(frame.aad_length, 0, frame.length, 0);
    Residue sum = {};
    for (u32 i = first_word(frame); i < message_words(frame); i += TAG_THREADS) {
        const Residue word = residue_of(message_word(frame, source, body, lengths, i), 1);
        sum = sum * stride;
#pragma unroll
        for (u32 k = 0; k < 5; k++) sum.limb[k] += word.limb[k];
    }
    sums[threadIdx.x] = sum * lacking;
    __syncthreads();

    if (threadIdx.x != 0) return zeros();
    u64 total[5] = {};
#pragma unroll 4
    for (u32 t = 0; t < TAG_THREADS; t++) {
#pragma unroll
        for (u32 k = 0; k < 5; k++) total[k] += sums[t].limb[k];
    }
    return poly1305_finish(carried(total), r_and_s[1]);
}

KERNEL(TAG_THREADS, poly1305_seal) {
    const Frame frame = frames[blockIdx.x];
    const uint4 tag = poly1305_tag(frame, source, words_at(target, frame.target));
    if (threadIdx.x == 0) write_header_and_tag(frame, target, tag);
}

KERNEL(TAG_THREADS, poly1305_open) {
    const Frame frame = frames[blockIdx.x];
    const uint4 tag = poly1305_tag(frame, source, words_at(source, frame.source));
    if (threadIdx.x == 0) write_verdict(frame, source, target, tag);
}
