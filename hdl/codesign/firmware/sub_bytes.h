// SubBytes in software.

// Row r of the new column c is that of the old column c + r.
#define SHIFTED(state, c, r) ((state).column[((c) + (r)) % 4] >> 8 * (r) & 0xff)

// With ShiftRows, which costs nothing here: the bytes are picked out one by one anyway.
STEP Block sub_bytes(Block state) {
    Block out;
    EACH_COLUMN out.column[c] = sbox[SHIFTED(state, c, 0)] | sbox[SHIFTED(state, c, 1)] << 8
        | sbox[SHIFTED(state, c, 2)] << 16 | (uint32_t)sbox[SHIFTED(state, c, 3)] << 24;
    return out;
}
