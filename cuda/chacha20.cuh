// The ChaCha20 block function of RFC 8439.
#pragma once
#include "common.cuh"

DEVICE void quarter_round(u32& a, u32& b, u32& c, u32& d) {
    a += b, d = rotl(d ^ a, 16);
    c += d, b = rotl(b ^ c, 12);
    a += b, d = rotl(d ^ a, 8);
    c += d, b = rotl(b ^ c, 7);
}

DEVICE void chacha20_block(const u32* key, const Frame& frame, u32 counter, u32 (&x)[16]) {
    const u32 start[16] = {0x61707865, 0x3320646e,     0x79622d32,     0x6b206574,
                           key[0],     key[1],         key[2],         key[3],
                           key[4],     key[5],         key[6],         key[7],
                           counter,    frame.nonce[0], frame.nonce[1], frame.nonce[2]};
#pragma unroll
    for (u32 i = 0; i < 16; i++) x[i] = start[i];
#pragma unroll 2
    for (u32 pair = 0; pair < 10; pair++) {
#pragma unroll
        for (u32 i = 0; i < 4; i++) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
#pragma unroll
        for (u32 i = 0; i < 4; i++) {
            quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
        }
    }
#pragma unroll
    for (u32 i = 0; i < 16; i++) x[i] += start[i];
}
