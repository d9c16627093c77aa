// All in software, the fast way: 4 KiB of tables do SubBytes, ShiftRows and MixColumns together.
#include "aes.h"
#include "sbox.h"
#include "sub_bytes.h"

#define TWICE(s) ((s##u << 1 ^ (s##u >> 7) * 0x1b) & 0xff)
#define COLUMN(a, b, c, d) (a) | (b) << 8 | (c) << 16 | (uint32_t)(d) << 24,
#define ROW_0(s) COLUMN(TWICE(s), s, s, TWICE(s) ^ s)
#define ROW_1(s) COLUMN(TWICE(s) ^ s, TWICE(s), s, s)
#define ROW_2(s) COLUMN(s, TWICE(s) ^ s, TWICE(s), s)
#define ROW_3(s) COLUMN(s, s, TWICE(s) ^ s, TWICE(s))

// Not one array: then the compiler adds an offset before each look-up.
const uint32_t t0[256] = {SBOX(ROW_0)};
const uint32_t t1[256] = {SBOX(ROW_1)};
const uint32_t t2[256] = {SBOX(ROW_2)};
const uint32_t t3[256] = {SBOX(ROW_3)};

// One shift and one mask, where an index would take a second shift.
#define ENTRY(table, offset) (*(const uint32_t *)((const char *)(table) + ((offset) & 0x3fc)))

STEP Block look_up(Block state) {
    const uint32_t *s = state.column;
    Block out;
    EACH_COLUMN out.column[c] = ENTRY(t0, s[c] << 2) ^ ENTRY(t1, s[(c + 1) % 4] >> 6)
        ^ ENTRY(t2, s[(c + 2) % 4] >> 14) ^ ENTRY(t3, s[(c + 3) % 4] >> 22);
    return out;
}

void encrypt_block(const Block schedule[ROUNDS + 1], const Block *in, Block *out) {
    Block state = add_round_key(*in, schedule);
    EACH_FULL_ROUND
        state = add_round_key(look_up(state), &schedule[round]);
    *out = add_round_key(sub_bytes(state), &schedule[ROUNDS]);
}
