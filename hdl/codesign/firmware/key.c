// The key schedule, which is in software in every build and is no part of a block's clocks.
#include "aes.h"
#include "sbox.h"

#define BYTE(s) s,

const uint8_t sbox[256] = {SBOX(BYTE)};

void expand_key(const Block *key, Block schedule[ROUNDS + 1]) {
    uint32_t constant = 1;
    schedule[0] = *key;
    for (int round = 1; round <= ROUNDS; round++) {
        uint32_t last = schedule[round - 1].column[3];
        uint32_t word = constant ^ (sbox[last >> 8 & 0xff] | sbox[last >> 16 & 0xff] << 8
            | sbox[last >> 24] << 16 | (uint32_t)sbox[last & 0xff] << 24);
        EACH_COLUMN schedule[round].column[c] = word ^= schedule[round - 1].column[c];
        constant = constant << 1 ^ (constant & 0x80 ? 0x11b : 0);
    }
}
