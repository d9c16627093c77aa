/* 16 KiB of memory: the program, then the jobs, and the stack down from the top. */
ENTRY(start)
jobs = 0x3000;
output = 0x4000;

SECTIONS {
    .text 0 : { *(.start) *(.text*) *(.rodata*) *(.srodata*) }
    ASSERT(. <= jobs, "the program runs into the jobs")
}
