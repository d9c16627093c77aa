// Encrypts each block that was loaded beside the program, under its own key, and stops.
#include "aes.h"

// link.ld places these two.
extern const struct {
    uint32_t count;
    struct {
        Block key, plaintext;
    } each[];
} jobs;
extern volatile uint32_t output;

// The processor starts here, with its stack pointer set.
__attribute__((section(".start"), noreturn)) void start(void) {
    for (uint32_t n = 0; n < jobs.count; n++) {
        Block schedule[ROUNDS + 1], ciphertext;
        expand_key(&jobs.each[n].key, schedule);
        encrypt_block(schedule, &jobs.each[n].plaintext, &ciphertext);
        EACH_COLUMN output = ciphertext.column[c];
    }
    __builtin_trap();
}
