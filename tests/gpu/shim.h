// As much of CUDA as the kernels use, for a host compiler.
#include <cstdint>

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct dim3 { unsigned x, y; };
static dim3 threadIdx, blockIdx, blockDim;

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
// One block runs at a time. Shared variables have a section, so that it can be filled with noise.
#define __shared__ static __attribute__((section("block_shared")))
#define __syncthreads() barrier(__LINE__)

static void barrier(int line);

static inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
static inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) {
    return {x, y, z, w};
}
static inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }

static inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) << shift % 32 >> 32;
}

static inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (uint64_t(high) << 32 | low) >> shift % 32;
}

__attribute__((always_inline))
static inline unsigned __byte_perm(unsigned x, unsigned y, unsigned s) {
    const uint64_t bytes = uint64_t(y) << 32 | x;
    return (bytes >> 8 * (s & 7) & 255) | (bytes >> 8 * (s >> 4 & 7) & 255) << 8 |
           (bytes >> 8 * (s >> 8 & 7) & 255) << 16 | (bytes >> 8 * (s >> 12 & 7) & 255) << 24;
}
