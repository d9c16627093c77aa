// The keystream of DES and 3-DES (FIPS 46-3) in counter mode. A block of 128 threads makes 32 KiB
// of a frame: grid (frames, 2).
//
// Bitsliced: a thread encrypts 32 counters at once, each of 64 registers holding one bit of all of
// them. Permutations are then a choice of register and S-boxes are gates, and all three stages run
// without leaving the registers. The counters are 16 pairs, a block's width apart, so that
// neighbouring threads store neighbouring 16-byte words.
#include "des_circuits.cuh"
#include "keystream.cuh"

constexpr u32 DES_THREADS = 128;
constexpr u32 DES_ROUND_WORDS = 12;  // A round key is 48 masks, each all zeros or all ones.

__device__ const u8 DES_PC1[56] = {
    57, 49, 41, 33, 25, 17, 9,  1, 58, 50, 42, 34, 26, 18, 10, 2,  59, 51, 43, 35,
    27, 19, 11, 3,  60, 52, 44, 36, 63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38,
    30, 22, 14, 6,  61, 53, 45, 37, 29, 21, 13, 5,  28, 20, 12, 4,
};
__device__ const u8 DES_PC2[48] = {
    14, 17, 11, 24, 1,  5,  3,  28, 15, 6,  21, 10, 23, 19, 12, 4,  26, 8,  16, 7,  27, 20, 13, 2,
    41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
};
__device__ const u8 DES_TOTAL_SHIFT[16] = {
    1, 2, 4, 6, 8, 10, 12, 14, 15, 17, 19, 21, 23, 25, 27, 28,
};

DEVICE u32 des_stages(const Request* request) { return request->key_size == 8 ? 1 : 3; }

// One block. The second stage decrypts, so its round keys run backwards.
KEYSTREAM_KERNEL(DES_THREADS, des_set_up) {
    const u8* bytes = reinterpret_cast<const u8*>(request->key);
    u32* masks = reinterpret_cast<u32*>(tables);
    const u32 stages = des_stages(request);
    for (u32 i = threadIdx.x; i < stages * 16 * 48; i += DES_THREADS) {
        const u32 stage = i / (16 * 48), round = i / 48 % 16, chosen = DES_PC2[i % 48] - 1;
        const u32 shift = DES_TOTAL_SHIFT[stage == 1 ? 15 - round : round];
        const u32 bit = DES_PC1[chosen / 28 * 28 + (chosen + shift) % 28] - 1;
        masks[i] = 0u - (bytes[8 * stage + bit / 8] >> (7 - bit % 8) & 1);
    }
}

// Bit j of word i changes places with bit i of word j.
DEVICE void transpose(u32* words) {
#pragma unroll
    for (u32 level = 0; level < 5; level++) {
        const u32 width = 1u << level, mask = 0xffffffff / ((1u << width) + 1);
#pragma unroll
        for (u32 i = 0; i < 32; i++) {
            if (i & width) continue;
            const u32 low = words[i], high = words[i + width];
            words[i] = (low & mask) | (high << width & ~mask);
            words[i + width] = (low >> width & mask) | (high & ~mask);
        }
    }
}

// Which bit of a block, counted from the least significant, the initial permutation puts at i.
DEVICE u32 des_ip(u32 i) { return 64 - ((i < 32 ? 58 : 49) + 2 * (i / 8) - 8 * (i % 8)); }

DEVICE void des_round(u32 (&left)[32], const u32 (&right)[32], const uint4* key) {
    const u32 P[32] = {16, 7, 20, 21, 29, 12, 28, 17, 1,  15, 23, 26, 5,  18, 31, 10,
                       2,  8, 24, 14, 32, 27, 3,  9,  19, 13, 30, 6,  22, 11, 4,  25};
    u32 in[48], out[32];
#pragma unroll
    for (u32 i = 0; i < DES_ROUND_WORDS; i++) {
        const uint4 masks = key[i];  // The same address in every lane: one broadcast.
        in[4 * i] = masks.x, in[4 * i + 1] = masks.y;
        in[4 * i + 2] = masks.z, in[4 * i + 3] = masks.w;
    }
#pragma unroll
    for (u32 i = 0; i < 48; i++) in[i] ^= right[(i / 6 * 4 + i % 6 + 31) % 32];
    des_s1(in, out), des_s2(in + 6, out + 4), des_s3(in + 12, out + 8), des_s4(in + 18, out + 12);
    des_s5(in + 24, out + 16), des_s6(in + 30, out + 20);
    des_s7(in + 36, out + 24), des_s8(in + 42, out + 28);
#pragma unroll
    for (u32 i = 0; i < 32; i++) left[i] ^= out[P[i] - 1];
}

KEYSTREAM_KERNEL(DES_THREADS, des_stream) {
    __shared__ uint4 keys[3 * 16 * DES_ROUND_WORDS];
    const u32 tile = blockIdx.y * 16 * DES_THREADS, end = words_in(frame_length(request));
    if (tile >= end) return;
    const u32 stages = des_stages(request);
    const u64 frame_start = u64(blockIdx.x) * FRAME_WORDS;
    copy_together(keys, tables, stages * 16 * DES_ROUND_WORDS);
    __syncthreads();
    const u32 first = tile + threadIdx.x;
    if (first >= end) return;

    u32 bits[64], left[32], right[32];  // `bits` holds the blocks' low halves, then the high ones.
#pragma unroll
    for (u32 j = 0; j < 32; j++) {
        const u64 word = frame_start + first + j / 2 * DES_THREADS;
        const u64 counter = request->counter + 2 * word + j % 2;
        bits[j] = u32(counter), bits[32 + j] = u32(counter >> 32);
    }
    transpose(bits), transpose(bits + 32);
#pragma unroll
    for (u32 i = 0; i < 32; i++) left[i] = bits[des_ip(i)], right[i] = bits[des_ip(32 + i)];

    // Not unrolled, so that the two rounds stay in the instruction cache.
#pragma unroll 1
    for (u32 stage = 0; stage < stages; stage++) {
#pragma unroll 1
        for (u32 round = 16 * stage; round < 16 * stage + 16; round += 2) {
            des_round(left, right, keys + round * DES_ROUND_WORDS);
            des_round(right, left, keys + (round + 1) * DES_ROUND_WORDS);
        }
#pragma unroll
        for (u32 i = 0; i < 32; i++) {
            const u32 kept = left[i];
            left[i] = right[i], right[i] = kept;
        }
    }

#pragma unroll
    for (u32 i = 0; i < 32; i++) bits[des_ip(i)] = left[i], bits[des_ip(32 + i)] = right[i];
    transpose(bits), transpose(bits + 32);
#pragma unroll
    for (u32 j = 0; j < 32; j += 2) {
        const u32 word = first + j / 2 * DES_THREADS;
        const uint4 pair = make_uint4(bits[32 + j], bits[j], bits[33 + j], bits[j + 1]);
        if (word < end) stream[frame_start + word] = swap_bytes(pair);
    }
}
