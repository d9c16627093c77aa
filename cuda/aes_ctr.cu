// GCM's counter mode. A block of 256 threads takes 16 KiB of a frame: grid (frames, 4).
//
// Shared memory holds the table 32 times over, entry e of copy c at word 32 * e + c. A lane reads
// only its own copy, which lies in its own bank, so look-ups never conflict whatever the data.
// Neighbouring threads take neighbouring 16-byte words, so loads and stores are coalesced.
#include "aes.cuh"

constexpr u32 AES_THREADS = 256;
constexpr u32 AES_TILE_WORDS = 1024;

struct LaneTable {
    const u32* copy;
    __device__ u32 operator()(u32 byte) const { return copy[32 * byte]; }
};

DEVICE void aes_ctr(u32 rounds, const Frame* frames, const Schedule* schedules, const u8* source,
                    u8* target) {
    __shared__ uint4 copies[256 * 8];
    __shared__ uint4 keys[15];
    const Frame frame = frames[blockIdx.x];
    const u32 first = blockIdx.y * AES_TILE_WORDS;
    const u32 end = min(first + AES_TILE_WORDS, words_in(frame.length));
    if (first >= end) return;

    for (u32 i = threadIdx.x; i < 256 * 8; i += AES_THREADS) {
        const u32 entry = aes_table_entry(i / 8);
        copies[i] = make_uint4(entry, entry, entry, entry);
    }
    copy_together(keys, schedules[frame.key].aes_keys, rounds + 1);
    __syncthreads();

    const LaneTable table = {reinterpret_cast<const u32*>(copies) + threadIdx.x % 32};
#pragma unroll 1
    for (u32 i = first + threadIdx.x; i < end; i += AES_THREADS) {
        const uint4 data = words_at(source, frame.source)[i];
        uint4 state = gcm_counter_block(frame, u32(frame.counter) + i) ^ keys[0];
#pragma unroll
        for (u32 round = 1; round < rounds; round++) state = aes_round(table, state) ^ keys[round];
        words_at(target, frame.target)[i] = aes_last_round(table, state) ^ keys[rounds] ^ data;
    }
}

KERNEL(AES_THREADS, aes128_ctr) { aes_ctr(10, frames, schedules, source, target); }
KERNEL(AES_THREADS, aes256_ctr) { aes_ctr(14, frames, schedules, source, target); }
