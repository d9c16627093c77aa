// What the host hands to the kernels that make keystream. offload/devices/gpu/twin_slot.py packs it.
//
// Each cipher has two such kernels. The host uses what `*_stream` makes, and checks it against a
// digest of what `*_twin` makes from a request of its own. The two share no cipher code and no
// table, so that one mistake or fault can't spoil both alike.
//
// Block x of the grid makes frame x. A stream has room for whole frames.
#pragma once
#include "common.cuh"

constexpr u32 FRAME_BYTES = 65536;
constexpr u32 FRAME_WORDS = FRAME_BYTES / 16;

struct Request {
    u32 key[6];
    u32 key_size;
    u32 length;   // Of the whole stream, in bytes.
    u64 counter;  // Of the first cipher block, or SEAL's first index.
    u64 first;    // The first frame's number.
};

static_assert(sizeof(Request) == 48, "twin_slot.py relies on this size");

// `tables` is what the cipher's set-up kernel derives from the key. A twin doesn't read it.
#define KEYSTREAM_KERNEL(threads, name)                      \
    ENTRY(threads) name(const Request* __restrict__ request, \
                        uint4* __restrict__ tables, uint4* __restrict__ stream)

// The bytes of this block's frame.
DEVICE u32 frame_length(const Request* request) {
    return min(request->length - blockIdx.x * FRAME_BYTES, FRAME_BYTES);
}
