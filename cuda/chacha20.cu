// ChaCha20. A block of 256 threads takes 16 KiB of a frame: grid (frames, 4).
//
// Each thread makes one 64-byte block of keystream. That goes through shared memory, so that
// neighbouring threads can load and store neighbouring 16-byte words.
#include "chacha20.cuh"

constexpr u32 CHACHA_THREADS = 256;

KERNEL(CHACHA_THREADS, chacha20) {
    __shared__ uint4 keystream[CHACHA_THREADS][4 + 1];  // The spare word spreads rows over banks.
    const Frame frame = frames[blockIdx.x];
    const u32 first_block = blockIdx.y * CHACHA_THREADS, end = words_in(frame.length);
    if (4 * first_block >= end) return;

    u32 x[16];
    const u32 counter = u32(frame.counter) + first_block + threadIdx.x;
    chacha20_block(raw_key(source, frame.key).words, frame, counter, x);
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        keystream[threadIdx.x][i] = make_uint4(x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]);
    }
    __syncthreads();

#pragma unroll
    for (u32 step = 0; step < 4; step++) {
        const u32 i = step * CHACHA_THREADS + threadIdx.x, word = 4 * first_block + i;
        if (word < end) {
            words_at(target, frame.target)[word] =
                words_at(source, frame.source)[word] ^ keystream[i / 4][i % 4];
        }
    }
}
