// AES-128 encryption. A word holds a column of the state, with row 0 lowest.
#include <stdint.h>

#define ROUNDS 10

typedef struct {
    uint32_t column[4];
} Block;

void expand_key(const Block *key, Block schedule[ROUNDS + 1]);

// Each build has its own. The profile names a clock after the inlined function that it falls in:
// sub_bytes, shift_rows, mix_columns, add_round_key or look_up.
void encrypt_block(const Block schedule[ROUNDS + 1], const Block *in, Block *out);

extern const uint8_t sbox[256];

#define STEP static inline __attribute__((always_inline))
#define EACH_COLUMN _Pragma("GCC unroll 4") for (int c = 0; c < 4; c++)
#define EACH_FULL_ROUND _Pragma("GCC unroll 9") for (int round = 1; round < ROUNDS; round++)

STEP Block add_round_key(Block state, const Block *key) {
    EACH_COLUMN state.column[c] ^= key->column[c];
    return state;
}

// One of aes_instructions.v's.
#define CUSTOM(funct3, rd, rs1, rs2) \
    __asm__(".insn r CUSTOM_0, " #funct3 ", 0, %0, %1, %2" : "=r"(rd) : "r"(rs1), "r"(rs2))
