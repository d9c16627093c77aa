// SubBytes in hardware, a column at a time, and the rest in software.
#include "aes.h"
#include "mix_columns.h"

STEP Block sub_bytes(Block state) {
    EACH_COLUMN CUSTOM(0, state.column[c], state.column[c], state.column[c]);
    return state;
}

// Rows 2 and 3 move by two columns, and then rows 1 and 3 by one.
STEP Block shift_rows(Block state) {
    uint32_t *s = state.column;
    uint32_t even = (s[0] ^ s[2]) & 0xffff0000, odd = (s[1] ^ s[3]) & 0xffff0000;
    s[0] ^= even, s[1] ^= odd, s[2] ^= even, s[3] ^= odd;
    Block out;
    EACH_COLUMN out.column[c] = s[c] ^ ((s[c] ^ s[(c + 1) % 4]) & 0xff00ff00);
    return out;
}

void encrypt_block(const Block schedule[ROUNDS + 1], const Block *in, Block *out) {
    Block state = add_round_key(*in, schedule);
    EACH_FULL_ROUND
        state = add_round_key(mix_columns(shift_rows(sub_bytes(state))), &schedule[round]);
    *out = add_round_key(shift_rows(sub_bytes(state)), &schedule[ROUNDS]);
}
