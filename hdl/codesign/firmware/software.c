// All in software, step by step.
#include "aes.h"
#include "mix_columns.h"
#include "sub_bytes.h"

void encrypt_block(const Block schedule[ROUNDS + 1], const Block *in, Block *out) {
    Block state = add_round_key(*in, schedule);
    EACH_FULL_ROUND
        state = add_round_key(mix_columns(sub_bytes(state)), &schedule[round]);
    *out = add_round_key(sub_bytes(state), &schedule[ROUNDS]);
}
