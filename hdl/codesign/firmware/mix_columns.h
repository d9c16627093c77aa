// MixColumns in software, on a column's four bytes at once.
STEP Block mix_columns(Block state) {
    EACH_COLUMN {
        uint32_t x = state.column[c], below = x >> 8 | x << 24, pairs = x ^ below;
        uint32_t carries = pairs & 0x80808080;
        uint32_t doubled = (pairs ^ carries) << 1 ^ ((carries - (carries >> 7)) & 0x1b1b1b1b);
        state.column[c] = doubled ^ below ^ (pairs >> 16 | pairs << 16);
    }
    return state;
}
