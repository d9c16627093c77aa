// Instructions that take two columns. Each does half of ShiftRows on the way.
#include "aes.h"

STEP Block sub_bytes(Block state) {
    Block out;
    EACH_COLUMN CUSTOM(0, out.column[c], state.column[c], state.column[(c + 2) % 4]);
    return out;
}

STEP Block mix_columns(Block state) {
    Block out;
    EACH_COLUMN CUSTOM(1, out.column[c], state.column[c], state.column[(c + 1) % 4]);
    return out;
}

STEP Block shift_rows(Block state) {
    Block out;
    EACH_COLUMN CUSTOM(3, out.column[c], state.column[c], state.column[(c + 1) % 4]);
    return out;
}

void encrypt_block(const Block schedule[ROUNDS + 1], const Block *in, Block *out) {
    Block state = add_round_key(*in, schedule);
    EACH_FULL_ROUND
        state = add_round_key(mix_columns(sub_bytes(state)), &schedule[round]);
    *out = add_round_key(shift_rows(sub_bytes(state)), &schedule[ROUNDS]);
}
