// A stand-in GPU: a process that takes requests on standard input. shim.py is its driver.
//
// Device memory is its heap, so ASan sees every overrun. Each CUDA thread is a fiber that runs from
// one barrier to the next without a break, in an order that changes every time. A missing barrier
// thus reads noise or stale data, and gives wrong bytes.
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "shim.h"
#include "program.cu"

// Kernels take up to four pointers, of any types.
template <typename... Pointers, size_t... INDEX>
static void call(void (*kernel)(Pointers...), const u64* values, std::index_sequence<INDEX...>) {
    kernel(reinterpret_cast<Pointers>(values[INDEX])...);
}

template <typename... Pointers>
static void call(void (*kernel)(Pointers...), const u64* values) {
    call(kernel, values, std::index_sequence_for<Pointers...>());
}

using Function = void (*)(const u64*);
template <auto... KERNELS>
static const Function CALLERS[] = {[](const u64* values) { call(KERNELS, values); }...};
static const Function* const FUNCTIONS = CALLERS<KERNEL_NAMES>;

enum Operation : u64 { ALLOCATE, FREE, UPLOAD, DOWNLOAD, ZERO, LAUNCH, WAIT };
constexpr u32 MOST_THREADS = 1024;
constexpr int FINISHED = -1;

struct Fiber {
    ucontext_t context;
    int stopped_at;
};

static Fiber fibers[MOST_THREADS];
static ucontext_t scheduler;
static Function function;
static const u64* pointers;
static std::minstd_rand randomness;
extern u64 __start_block_shared[], __stop_block_shared[];

[[noreturn]] static void fail(const char* message) {
    fprintf(stderr, "%s\n", message);
    _Exit(1);
}

// Not swapcontext, which ASan intercepts at great cost.
static void switch_to(ucontext_t* from, const ucontext_t* to) {
    volatile bool resumed = false;
    getcontext(from);
    if (resumed) return;
    resumed = true;
    setcontext(to);
}

static void barrier(int line) {
    fibers[threadIdx.x].stopped_at = line;
    switch_to(&fibers[threadIdx.x].context, &scheduler);
}

static void run_fiber() {
    for (;;) {
        function(pointers);
        barrier(FINISHED);
    }
}

static void make_fibers(u32 count) {
    constexpr size_t STACK = 128 << 10;
    for (static u32 made = 0; made < count; made++) {
        ucontext_t& context = fibers[made].context;
        getcontext(&context);
        context.uc_stack = {malloc(STACK), 0, STACK};
        makecontext(&context, run_fiber, 0);
    }
}

__attribute__((no_sanitize("address", "undefined"))) static void scramble_shared_memory() {
    const u64 noise = randomness() * 0x9e3779b97f4a7c15;
    for (volatile u64* word = __start_block_shared; word < __stop_block_shared; word++) {
        *word = noise;
    }
}

static void run_block() {
    scramble_shared_memory();
    std::vector<u32> order(blockDim.x);
    std::iota(order.begin(), order.end(), 0);
    do {
        std::shuffle(order.begin(), order.end(), randomness);
        for (u32 thread : order) {
            threadIdx.x = thread;
            switch_to(&scheduler, &fibers[thread].context);
        }
        for (u32 thread : order) {
            if (fibers[thread].stopped_at != fibers[0].stopped_at) fail("a barrier is divergent");
        }
    } while (fibers[0].stopped_at != FINISHED);
}

static void launch(u64 kernel, u64 width, u64 height, u64 threads, const u64* arguments) {
    if (!width || width >> 31 || !height || height >> 16 || !threads || threads > MOST_THREADS) {
        fail("the launch is outside CUDA's limits");
    }
    function = FUNCTIONS[kernel], pointers = arguments, blockDim = {u32(threads), 1};
    make_fibers(threads);
    std::vector<u32> order(width * height);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), randomness);
    for (u32 block : order) {
        blockIdx = {u32(block % width), u32(block / width)};
        run_block();
    }
}

static void reply(const void* data, size_t size) {
    if (fwrite(data, 1, size, stdout) != size || fflush(stdout)) fail("the driver is gone");
}

int main() {
    u64 request[9];
    while (fread(request, sizeof request, 1, stdin)) {
        void* address = (void*)request[1];
        const size_t size = request[2];
        switch (request[0]) {
        case ALLOCATE:
            if (posix_memalign(&address, 256, size)) fail("out of memory");
            memset(address, 0xa5, size);
            reply(&address, sizeof address);
            break;
        case FREE: free(address); break;
        case UPLOAD:
            if (fread(address, 1, size, stdin) != size) fail("the driver is gone");
            break;
        case DOWNLOAD: reply(address, size); break;
        case ZERO: memset(address, 0, size); break;
        case LAUNCH: launch(request[1], request[2], request[3], request[4], request + 5); break;
        case WAIT: reply("", 1); break;
        }
    }
}
