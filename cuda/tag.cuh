// What GHASH and Poly1305 share. Both evaluate a polynomial whose coefficients are the message's
// 16-byte words: the associated data, the body, each padded with zeros, and then their lengths.
//
// One block takes a frame. Of N threads, thread t takes every Nth word, so that loads are
// coalesced, and steps by the Nth power of the key. Words are dealt so that the last falls to the
// last thread: thread t's sum then lacks the (N - t)th power, whatever the message's length.
#pragma once
#include "common.cuh"

constexpr u32 GENUINE = 1;
constexpr u32 DAMAGED = 2;

DEVICE u32 low_bytes(u32 word, int count) {
    return count >= 4 ? word : count <= 0 ? 0 : word & ((1u << 8 * count) - 1);
}

DEVICE uint4 padded_word(const uint4* words, u32 length, u32 index) {
    const uint4 word = words[index];
    const int left = length - 16 * index;
    if (left >= 16) return word;
    return make_uint4(low_bytes(word.x, left), low_bytes(word.y, left - 4),
                      low_bytes(word.z, left - 8), low_bytes(word.w, left - 12));
}

DEVICE u32 message_words(const Frame& frame) {
    return words_in(frame.aad_length) + words_in(frame.length) + 1;
}

DEVICE u32 first_word(const Frame& frame) {
    return (message_words(frame) + threadIdx.x) % TAG_THREADS;
}

DEVICE uint4 message_word(const Frame& frame, const u8* source, const uint4* body, uint4 lengths,
                          u32 index) {
    const u32 aad_words = words_in(frame.aad_length);
    if (index < aad_words) return padded_word(words_at(source, frame.aad), frame.aad_length, index);
    index -= aad_words;
    return index < words_in(frame.length) ? padded_word(body, frame.length, index) : lengths;
}

// The tag follows the body directly and so may be unaligned: these two go a byte at a time.
DEVICE u8 tag_byte(uint4 tag, u32 i) {
    return (i < 4 ? tag.x : i < 8 ? tag.y : i < 12 ? tag.z : tag.w) >> 8 * (i % 4);
}

DEVICE void write_header_and_tag(const Frame& frame, u8* target, uint4 tag) {
    *words_at(target, frame.target - 16) = frame.header;
#pragma unroll
    for (u32 i = 0; i < 16; i++) target[frame.target + frame.length + i] = tag_byte(tag, i);
}

DEVICE void write_verdict(const Frame& frame, const u8* source, u8* target, uint4 tag) {
    const uint4 header = *words_at(source, frame.source - 16) ^ frame.header;
    u32 difference = header.x | header.y | header.z | header.w;
#pragma unroll
    for (u32 i = 0; i < 16; i++) {
        difference |= source[frame.source + frame.length + i] ^ tag_byte(tag, i);
    }
    target[blockIdx.x] = difference ? DAMAGED : GENUINE;
}
