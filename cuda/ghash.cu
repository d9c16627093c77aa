// GCM's tags (NIST SP 800-38D), which also serve as the digests of a twin's keystream. tag.cuh says
// how a frame is divided: grid (frames).
//
// Multiplying by the fixed H^N is linear, so it is the XOR of 32 table entries, one for each
// nibble, with no reduction. Entries are stored as two 8-byte halves: a nibble's 16 halves then
// cover the 32 banks exactly once, and look-ups never conflict.
#include "aes.cuh"
#include "keystream.cuh"
#include "tag.cuh"

// The general product, a bit at a time. Operands and result are in memory order.
DEVICE uint4 gf_multiply(uint4 a, uint4 b) {
    uint4 bits = swap_bytes(a), v = swap_bytes(b), product = zeros();
#pragma unroll 1
    for (u32 word = 0; word < 4; word++) {
#pragma unroll
        for (u32 bit = 0; bit < 32; bit++) {
            const u32 mask = int(bits.x << bit) >> 31;
            product = product ^ make_uint4(v.x & mask, v.y & mask, v.z & mask, v.w & mask);
            v = make_uint4(v.x >> 1 ^ (v.w & 1) * 0xe1000000, __funnelshift_r(v.y, v.x, 1),
                           __funnelshift_r(v.z, v.y, 1), __funnelshift_r(v.w, v.z, 1));
        }
        bits = make_uint4(bits.y, bits.z, bits.w, 0);
    }
    return swap_bytes(product);
}

DEVICE uint4 gf_multiply_by_table(const uint2* table, uint4 a) {
    const u32 words[4] = {a.x, a.y, a.z, a.w};
    uint4 product = zeros();
#pragma unroll
    for (u32 nibble = 0; nibble < 32; nibble++) {
        const uint2* entry = table + 32 * nibble + (words[nibble / 8] >> 4 * (nibble % 8) & 15);
        const uint2 low = entry[0], high = entry[16];
        product = product ^ make_uint4(low.x, low.y, high.x, high.y);
    }
    return product;
}

DEVICE u32 aes_sub_word(u32 w) { return aes_last_column(ComputedTable(), w, w, w, w); }

DEVICE void aes_expand_key(const u32* key, u32 key_words, u32* expanded) {
    for (u32 i = 0; i < key_words; i++) expanded[i] = key[i];
    u32 round_constant = 1;
    for (u32 i = key_words; i < 4 * (key_words + 7); i++) {
        u32 word = expanded[i - 1];
        if (i % key_words == 0) {
            word = aes_sub_word(rotr(word, 8)) ^ round_constant;
            round_constant = (round_constant << 1) ^ (round_constant >> 7) * 0x11b;
        } else if (i % key_words == 4) {
            word = aes_sub_word(word);
        }
        expanded[i] = expanded[i - key_words] ^ word;
    }
}

// One block for each key: the AES round keys, the powers of H, and the table of the highest.
KERNEL(TAG_THREADS, gcm_set_up) {
    static_assert(TAG_THREADS == 128, "a thread for each bit of a word");
    __shared__ uint4 keys[15];
    __shared__ uint4 powers[TAG_THREADS];
    __shared__ uint4 by_bit[128];
    const RawKey& key = raw_key(source, blockIdx.x);
    Schedule& schedule = schedules[blockIdx.x];
    // After a failed wait the host wipes a key that may yet be copied, so any size must be safe.
    const u32 t = threadIdx.x, key_words = key.size == 16 ? 4 : 8, rounds = key_words + 6;

    if (t == 0) {
        aes_expand_key(key.words, key_words, reinterpret_cast<u32*>(keys));
        powers[0] = aes_encrypt_one(keys, rounds, zeros());
        schedule.aes_rounds = rounds;
    }
    __syncthreads();
#pragma unroll 1
    for (u32 known = 1; known < TAG_THREADS; known *= 2) {
        if (t < known) powers[known + t] = gf_multiply(powers[t], powers[known - 1]);
        __syncthreads();
    }
    copy_together(schedule.aes_keys, keys, rounds + 1);
    schedule.ghash_powers[t] = powers[t];

    const u32 bit = 1u << t % 32, word = t / 32;
    const uint4 unit = make_uint4(word == 0 ? bit : 0, word == 1 ? bit : 0, word == 2 ? bit : 0,
                                  word == 3 ? bit : 0);
    by_bit[t] = gf_multiply(unit, powers[TAG_THREADS - 1]);
    __syncthreads();

    uint2* table = reinterpret_cast<uint2*>(schedule.ghash_table);
    for (u32 i = t; i < 32 * 16; i += TAG_THREADS) {
        const u32 nibble = i / 16, value = i % 16;
        uint4 entry = zeros();
        for (u32 b = 0; b < 4; b++) {
            if (value >> b & 1) entry = entry ^ by_bit[4 * nibble + b];
        }
        table[32 * nibble + value] = make_uint2(entry.x, entry.y);
        table[32 * nibble + 16 + value] = make_uint2(entry.z, entry.w);
    }
}

// Only thread 0's result is the tag.
DEVICE uint4 gcm_tag(const Frame& frame, const Schedule& schedule, const u8* source,
                     const uint4* body) {
    __shared__ uint4 table[512];
    __shared__ uint4 sums[TAG_THREADS];
    copy_together(table, schedule.ghash_table, 512);
    __syncthreads();

    const u32 aad = frame.aad_length, text = frame.length;
    const uint4 lengths = swap_bytes(make_uint4(aad >> 29, aad << 3, text >> 29, text << 3));
    uint4 sum = zeros();
#pragma unroll 1
    for (u32 i = first_word(frame); i < message_words(frame); i += TAG_THREADS) {
        const uint4 word = message_word(frame, source, body, lengths, i);
        sum = gf_multiply_by_table(reinterpret_cast<const uint2*>(table), sum) ^ word;
    }
    sums[threadIdx.x] = gf_multiply(sum, schedule.ghash_powers[TAG_THREADS - 1 - threadIdx.x]);
    __syncthreads();

    if (threadIdx.x != 0) return zeros();
    const uint4 first_block = gcm_counter_block(frame, 1);
    uint4 tag = aes_encrypt_one(schedule.aes_keys, schedule.aes_rounds, first_block);
#pragma unroll 8
    for (u32 t = 0; t < TAG_THREADS; t++) tag = tag ^ sums[t];
    return tag;
}

KERNEL(TAG_THREADS, ghash_seal) {
    const Frame frame = frames[blockIdx.x];
    const uint4 tag = gcm_tag(frame, schedules[frame.key], source, words_at(target, frame.target));
    if (threadIdx.x == 0) write_header_and_tag(frame, target, tag);
}

KERNEL(TAG_THREADS, ghash_open) {
    const Frame frame = frames[blockIdx.x];
    const uint4 tag = gcm_tag(frame, schedules[frame.key], source, words_at(source, frame.source));
    if (threadIdx.x == 0) write_verdict(frame, source, target, tag);
}

// A frame's digest is its tag, with the keystream as the ciphertext and no associated data.
ENTRY(TAG_THREADS) ghash_digest(const Request* __restrict__ request,
                                const Schedule* __restrict__ schedule,
                                const uint4* __restrict__ stream, uint4* __restrict__ digests) {
    const u64 number = request->first + blockIdx.x;
    Frame frame = {};
    frame.nonce[1] = swap_bytes(u32(number >> 32)), frame.nonce[2] = swap_bytes(u32(number));
    frame.length = frame_length(request);
    const uint4 tag = gcm_tag(frame, *schedule, nullptr, stream + u64(blockIdx.x) * FRAME_WORDS);
    if (threadIdx.x == 0) digests[blockIdx.x] = tag;
}
