// The twin of des_stream: 3-DES (FIPS 46-3) in counter mode, with look-up tables where that one has
// gates. A block of 128 threads makes 32 KiB of a frame: grid (frames, 2).
//
// Each block first derives the round keys, and tables that join each S-box to the permutation P.
// A thread then encrypts two neighbouring counters at a time, which hides the look-ups' latency and
// gives one 16-byte word to store.
#include "keystream.cuh"

constexpr u32 DES_TWIN_THREADS = 128;
constexpr u32 DES_TWIN_TILE_WORDS = FRAME_WORDS / 2;

// Four rows for each box. A row's sixteen entries are its hexadecimal digits, from the left.
__device__ const u64 TWIN_S_BOXES[8][4] = {
    {0xe4d12fb83a6c5907, 0x0f74e2d1a6cb9538, 0x41e8d62bfc973a50, 0xfc8249175b3ea06d},
    {0xf18e6b34972dc05a, 0x3d47f28ec01a69b5, 0x0e7ba4d158c6932f, 0xd8a13f42b67c05e9},
    {0xa09e63f51dc7b428, 0xd709346a285ecbf1, 0xd6498f30b12c5ae7, 0x1ad069874fe3b52c},
    {0x7de3069a1285bc4f, 0xd8b56f03472c1ae9, 0xa690cb7df13e5284, 0x3f06a1d8945bc72e},
    {0x2c417ab6853fd0e9, 0xeb2c47d150fa3986, 0x421bad78f9c5630e, 0xb8c71e2d6f09a453},
    {0xc1af92680d34e75b, 0xaf427c9561de0b38, 0x9ef528c3704a1db6, 0x432c95fabe17608d},
    {0x4b2ef08d3c975a61, 0xd0b7491ae35c2f86, 0x14bdc37eaf680592, 0x6bd814a7950fe23c},
    {0xd2846fb1a93e50c7, 0x1fd8a374c56b0e92, 0x7b419ce206adf358, 0x21e74a8dfc90356b},
};
// The bit of the round function's result, from 1 at the left, that each S-box output becomes.
__device__ const u8 TWIN_OUTPUT_BITS[8][4] = {
    {9, 17, 23, 31}, {13, 28, 2, 18}, {24, 16, 30, 6}, {26, 20, 10, 1},
    {8, 14, 25, 3},  {4, 29, 11, 19}, {32, 12, 22, 7}, {5, 27, 15, 21},
};
// Permuted choice 1, as the halves C and D.
__device__ const u8 TWIN_CHOICE_1[2][28] = {
    {57, 49, 41, 33, 25, 17, 9,  1,  58, 50, 42, 34, 26, 18,
     10, 2,  59, 51, 43, 35, 27, 19, 11, 3,  60, 52, 44, 36},
    {63, 55, 47, 39, 31, 23, 15, 7,  62, 54, 46, 38, 30, 22,
     14, 6,  61, 53, 45, 37, 29, 21, 13, 5,  28, 20, 12, 4},
};
// Permuted choice 2, as six bits for each box.
__device__ const u8 TWIN_CHOICE_2[8][6] = {
    {14, 17, 11, 24, 1, 5},   {3, 28, 15, 6, 21, 10},   {23, 19, 12, 4, 26, 8},
    {16, 7, 27, 20, 13, 2},   {41, 52, 31, 37, 47, 55}, {30, 40, 51, 45, 33, 48},
    {44, 49, 39, 56, 34, 53}, {46, 42, 50, 36, 29, 32},
};

// Rotated left by 5, a half block has the inputs of boxes 0, 2, 4 and 6 at these places. Rotated by
// 9, it has those of the odd boxes there. A round key is two words that are laid out to match.
DEVICE u32 twin_place(u32 box) { return (32 - 8 * (box / 2)) % 32; }

DEVICE uint2 twin_round_key(u64 key, u32 round) {
    const u32 turns = 2 * (round + 1) - 1 - (round >= 1) - (round >= 8) - (round >= 15);
    u64 halves = 0;
    for (u32 side = 0; side < 2; side++) {
        u64 half = 0;
        for (u32 i = 0; i < 28; i++) half = half << 1 | (key >> (64 - TWIN_CHOICE_1[side][i]) & 1);
        halves = halves << 28 | ((half << turns | half >> (28 - turns)) & 0xfffffff);
    }
    u32 even = 0, odd = 0;
    for (u32 box = 0; box < 8; box++) {
        u32 six = 0;
        for (u32 i = 0; i < 6; i++) six = six << 1 | (halves >> (56 - TWIN_CHOICE_2[box][i]) & 1);
        if (box % 2) odd |= six << twin_place(box);
        else even |= six << twin_place(box);
    }
    return make_uint2(even, odd);
}

DEVICE u32 twin_table_entry(u32 box, u32 input) {
    const u32 row = (input >> 4 & 2) | (input & 1), column = input >> 1 & 15;
    const u32 output = TWIN_S_BOXES[box][row] >> (60 - 4 * column) & 15;
    u32 entry = 0;
    for (u32 i = 0; i < 4; i++) entry |= (output >> (3 - i) & 1) << (32 - TWIN_OUTPUT_BITS[box][i]);
    return entry;
}

DEVICE u32 twin_f(const u32* boxes, u32 half, uint2 key) {
    const u32 even = rotl(half, 5) ^ key.x, odd = rotl(half, 9) ^ key.y;
    u32 result = 0;
#pragma unroll
    for (u32 box = 0; box < 8; box++) {
        result ^= boxes[64 * box + ((box % 2 ? odd : even) >> twin_place(box) & 63)];
    }
    return result;
}

// Exchanges the masked bits of `b` with those of `a` that lie `distance` higher.
DEVICE void twin_exchange(u32& a, u32& b, u32 distance, u32 mask) {
    const u32 difference = (a >> distance ^ b) & mask;
    a ^= difference << distance, b ^= difference;
}

DEVICE uint2 twin_initial_permutation(u64 block) {
    u32 l = block >> 32, r = block;
    twin_exchange(l, r, 4, 0x0f0f0f0f), twin_exchange(l, r, 16, 0x0000ffff);
    twin_exchange(r, l, 2, 0x33333333), twin_exchange(r, l, 8, 0x00ff00ff);
    twin_exchange(l, r, 1, 0x55555555);
    return make_uint2(l, r);
}

DEVICE uint2 twin_final_permutation(uint2 halves) {
    u32 l = halves.x, r = halves.y;
    twin_exchange(l, r, 1, 0x55555555);
    twin_exchange(r, l, 8, 0x00ff00ff), twin_exchange(r, l, 2, 0x33333333);
    twin_exchange(l, r, 16, 0x0000ffff), twin_exchange(l, r, 4, 0x0f0f0f0f);
    return make_uint2(l, r);
}

KEYSTREAM_KERNEL(DES_TWIN_THREADS, des_twin) {
    __shared__ u32 boxes[8 * 64];
    __shared__ uint2 keys[3 * 16];
    const u32 t = threadIdx.x, start = blockIdx.y * DES_TWIN_TILE_WORDS;
    const u32 end = min(start + DES_TWIN_TILE_WORDS, words_in(frame_length(request)));
    if (start >= end) return;
    for (u32 i = t; i < 8 * 64; i += DES_TWIN_THREADS) boxes[i] = twin_table_entry(i / 64, i % 64);
    if (t < 3 * 16) {
        const u32* words = request->key + 2 * (t / 16);
        const u64 key = u64(swap_bytes(words[0])) << 32 | swap_bytes(words[1]);
        keys[t] = twin_round_key(key, t / 16 == 1 ? 15 - t % 16 : t % 16);  // The second decrypts.
    }
    __syncthreads();

#pragma unroll 1
    for (u32 i = start + t; i < end; i += DES_TWIN_THREADS) {
        const u64 word = u64(blockIdx.x) * FRAME_WORDS + i, counter = request->counter + 2 * word;
        uint2 a = twin_initial_permutation(counter), b = twin_initial_permutation(counter + 1);
#pragma unroll 1
        for (const uint2* stage = keys; stage < keys + 3 * 16; stage += 16) {
#pragma unroll
            for (u32 round = 0; round < 16; round += 2) {
                a.x ^= twin_f(boxes, a.y, stage[round]), b.x ^= twin_f(boxes, b.y, stage[round]);
                a.y ^= twin_f(boxes, a.x, stage[round + 1]);
                b.y ^= twin_f(boxes, b.x, stage[round + 1]);
            }
            a = make_uint2(a.y, a.x), b = make_uint2(b.y, b.x);
        }
        a = twin_final_permutation(a), b = twin_final_permutation(b);
        stream[word] = swap_bytes(make_uint4(a.x, a.y, b.x, b.y));
    }
}
