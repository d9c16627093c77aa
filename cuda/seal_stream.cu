// The keystream of SEAL 3.0, big-endian, 4 KiB to an index. A block of 64 threads makes a frame:
// grid (frames).
//
// Each KiB of keystream is serial work, so a thread makes one. Threads writing their own would
// touch memory 1 KiB apart. Instead each puts 128 bytes at a time into a row of shared memory, and
// eight neighbouring threads then store one row's 128 bytes together.
#include "keystream.cuh"

constexpr u32 SEAL_THREADS = 64;
constexpr u32 SEAL_ROW_WORDS = 8;
constexpr u32 SEAL_SET_UP_THREADS = 160;

// Where tables S and R start. T comes first.
constexpr u32 SEAL_S = 512;
constexpr u32 SEAL_R = SEAL_S + 256;
constexpr u32 SEAL_END = SEAL_R + 16;

// The function G: one SHA-1 compression of the word q, with the key as the chaining value.
DEVICE void seal_g(const u32* key, u32 q, u32 (&digest)[5]) {
    u32 w[16] = {q};
#pragma unroll
    for (u32 i = 0; i < 5; i++) digest[i] = swap_bytes(key[i]);
    u32 a = digest[0], b = digest[1], c = digest[2], d = digest[3], e = digest[4];
#pragma unroll
    for (u32 t = 0; t < 80; t++) {
        if (t >= 16) {
            w[t % 16] = rotl(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        }
        const u32 mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                          : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                          : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                   : (b ^ c ^ d) + 0xca62c1d6;
        const u32 next = rotl(a, 5) + mixed + e + w[t % 16];
        e = d, d = c, c = rotl(b, 30), b = a, a = next;
    }
    digest[0] += a, digest[1] += b, digest[2] += c, digest[3] += d, digest[4] += e;
}

// One block, with a thread for each call of G: 103 for T, 52 for S and 4 for R.
// The tables are the words of G's output from 0, 0x1000 and 0x2000.
KEYSTREAM_KERNEL(SEAL_SET_UP_THREADS, seal_set_up) {
    const u32 t = threadIdx.x, table = t < 103 ? 0 : t < 155 ? 1 : 2;
    const u32 q = 0x1000 * table / 5 + t - (table == 0 ? 0 : table == 1 ? 103 : 155);
    const u32 start = table == 0 ? 0 : table == 1 ? SEAL_S : SEAL_R;
    const u32 end = table == 0 ? SEAL_S : table == 1 ? SEAL_R : SEAL_END;
    u32 digest[5];
    seal_g(request->key, q, digest);
    u32* words = reinterpret_cast<u32*>(tables);
#pragma unroll
    for (u32 i = 0; i < 5; i++) {
        const u32 index = 5 * q + i - 0x1000 * table;  // Wraps for words before the table.
        if (index < end - start) words[start + index] = digest[i];
    }
}

DEVICE u32 seal_t(const u32* tables, u32 byte_offset) {
    return *reinterpret_cast<const u32*>(reinterpret_cast<const u8*>(tables) + byte_offset);
}

DEVICE void seal_stir(const u32* T, u32& a, u32& b, u32& c, u32& d) {
    b += seal_t(T, a & 0x7fc), a = rotr(a, 9);
    c += seal_t(T, b & 0x7fc), b = rotr(b, 9);
    d += seal_t(T, c & 0x7fc), c = rotr(c, 9);
    a += seal_t(T, d & 0x7fc), d = rotr(d, 9);
}

DEVICE void seal_step(const u32* T, u32& a, u32& b, u32& c, u32& d) {
    u32 p, q;
    p = a & 0x7fc, b += seal_t(T, p), a = rotr(a, 9), b ^= a;
    q = b & 0x7fc, c ^= seal_t(T, q), b = rotr(b, 9), c += b;
    p = (p + c) & 0x7fc, d += seal_t(T, p), c = rotr(c, 9), d ^= c;
    q = (q + d) & 0x7fc, a ^= seal_t(T, q), d = rotr(d, 9), a += d;
    p = (p + a) & 0x7fc, b ^= seal_t(T, p), a = rotr(a, 9);
    q = (q + b) & 0x7fc, c += seal_t(T, q), b = rotr(b, 9);
    p = (p + c) & 0x7fc, d ^= seal_t(T, p), c = rotr(c, 9);
    q = (q + d) & 0x7fc, a += seal_t(T, q), d = rotr(d, 9);
}

KEYSTREAM_KERNEL(SEAL_THREADS, seal_stream) {
    __shared__ uint4 copy[SEAL_END / 4];
    __shared__ uint4 rows[SEAL_THREADS][SEAL_ROW_WORDS + 1];  // The spare spreads rows over banks.
    const u32 t = threadIdx.x, end = words_in(frame_length(request));
    uint4* frame = stream + u64(blockIdx.x) * FRAME_WORDS;
    copy_together(copy, tables, SEAL_END / 4);
    __syncthreads();

    const u32* T = reinterpret_cast<const u32*>(copy);
    const u32 n = u32(request->counter) + 16 * blockIdx.x + t / 4;
    const uint4 r = copy[SEAL_R / 4 + t % 4];
    u32 a = n ^ r.x, b = rotr(n, 8) ^ r.y, c = rotr(n, 16) ^ r.z, d = rotr(n, 24) ^ r.w;
    seal_stir(T, a, b, c, d), seal_stir(T, a, b, c, d);
    const u32 n1 = d, n2 = b, n3 = a, n4 = c;
    seal_stir(T, a, b, c, d);

    const u32 row = t / SEAL_ROW_WORDS, column = t % SEAL_ROW_WORDS;
    constexpr u32 ROWS_AT_ONCE = SEAL_THREADS / SEAL_ROW_WORDS;
#pragma unroll 1
    for (u32 done = 0; done < 64; done += SEAL_ROW_WORDS) {
#pragma unroll
        for (u32 i = 0; i < SEAL_ROW_WORDS; i++) {
            seal_step(T, a, b, c, d);
            const uint4 s = copy[SEAL_S / 4 + done + i];
            rows[t][i] = swap_bytes(make_uint4(b + s.x, c ^ s.y, d + s.z, a ^ s.w));
            const u32 u = i % 2 ? n3 : n1, v = i % 2 ? n4 : n2;
            a += u, b += v, c ^= u, d ^= v;
        }
        __syncthreads();
#pragma unroll
        for (u32 i = 0; i < SEAL_ROW_WORDS; i++) {
            const u32 word = 64 * (ROWS_AT_ONCE * i + row) + done + column;
            if (word < end) frame[word] = rows[ROWS_AT_ONCE * i + row][column];
        }
        __syncthreads();
    }
}
