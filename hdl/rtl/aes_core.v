// The AES block cipher (FIPS 197) on a stream of blocks, in one direction.
//
// key_ready falls after a key's handshake. A block accepted once it is high again uses the new key,
// and any before that the old one. Until the first key after a reset, no block is accepted.
// s_axis_tready depends on no input, so it is safe to loop the output back.
//
// A reset clears every register, and the round keys are gone 30 clocks after it ends.
`default_nettype none

module aes_core #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer DECRYPT = 0,     // 1 for the inverse cipher
    parameter integer UNROLLED = 1,    // 1 for a block a clock, 0 for a block in 11 or 15 clocks
    parameter integer BLOCK_RAM = 0,   // 1 for S-boxes in block ROM, 0 for logic
    parameter integer USER_BITS = 1    // The width of tuser, which travels with its block
) (
    input  wire                 clk,
    input  wire                 rst,

    input  wire [KEY_BITS-1:0]  key,  // First byte on top.
    input  wire                 key_valid,
    output wire                 key_ready,

    input  wire [127:0]         s_axis_tdata,
    input  wire [USER_BITS-1:0] s_axis_tuser,
    input  wire                 s_axis_tlast,
    input  wire                 s_axis_tvalid,
    output wire                 s_axis_tready,

    output wire [127:0]         m_axis_tdata,
    output wire [USER_BITS-1:0] m_axis_tuser,
    output wire                 m_axis_tlast,
    output wire                 m_axis_tvalid,
    input  wire                 m_axis_tready
);
    generate
        if (KEY_BITS != 128 && KEY_BITS != 256) begin : bad_key_bits
            KEY_BITS_must_be_128_or_256 stop ();
        end else if (USER_BITS < 1) begin : bad_user_bits
            USER_BITS_must_be_at_least_1 stop ();
        end else if (UNROLLED != 0) begin : unrolled
            aes_pipeline #(
                .KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM),
                .USER_BITS(USER_BITS + 1)
            ) cipher (
                .clk(clk), .rst(rst), .key(key), .key_valid(key_valid), .key_ready(key_ready),
                .s_axis_tdata(s_axis_tdata), .s_axis_tuser({s_axis_tlast, s_axis_tuser}),
                .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready),
                .m_axis_tdata(m_axis_tdata), .m_axis_tuser({m_axis_tlast, m_axis_tuser}),
                .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
            );
        end else begin : looped
            aes_loop #(
                .KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM),
                .USER_BITS(USER_BITS + 1)
            ) cipher (
                .clk(clk), .rst(rst), .key(key), .key_valid(key_valid), .key_ready(key_ready),
                .s_axis_tdata(s_axis_tdata), .s_axis_tuser({s_axis_tlast, s_axis_tuser}),
                .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready),
                .m_axis_tdata(m_axis_tdata), .m_axis_tuser({m_axis_tlast, m_axis_tuser}),
                .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
            );
        end
    endgenerate
endmodule

`default_nettype wire
