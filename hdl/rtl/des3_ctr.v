// 3-DES (encrypt, decrypt, encrypt) in counter mode. The counter is big-endian and wraps at 2^64.
// A key is taken between frames, ahead of a start offered on the same clock, and no frame starts
// until there has been one since the reset.

`default_nettype none

module des3_ctr #(
    // 1: a pipeline of 48 rounds, a block a clock. 0: one round, 50 clocks a block.
    parameter integer UNROLLED = 1
) (
    input  wire         clk,
    input  wire         rst,

    // The first of the three keys is on top. Equal keys give single DES. Parity is ignored.
    input  wire [191:0] key,
    input  wire         key_valid,
    output wire         key_ready,

    input  wire [63:0]  counter,
    input  wire         start_valid,
    output wire         start_ready,

    input  wire [63:0]  s_axis_tdata,
    input  wire [7:0]   s_axis_tkeep,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,

    output wire [63:0]  m_axis_tdata,
    output wire [7:0]   m_axis_tkeep,
    output wire         m_axis_tlast,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
    reg [191:0] key_reg;
    reg         keyed_reg;
    reg [63:0]  counter_reg;

    wire        in_frame;
    wire        counter_taken;
    wire [63:0] block;
    wire        block_valid;
    wire        block_taken;
    wire        start = start_valid && start_ready;

    assign key_ready = !in_frame;
    assign start_ready = keyed_reg && !in_frame && !key_valid;

    generate
        if (UNROLLED == 1) begin : unrolled
            des3_pipelined cipher (
                .clk(clk), .rst(rst), .run(in_frame), .key(key_reg),
                .plaintext(counter_reg), .plaintext_taken(counter_taken),
                .ciphertext(block), .ciphertext_valid(block_valid), .ciphertext_taken(block_taken)
            );
        end else if (UNROLLED == 0) begin : folded
            des3_iterated cipher (
                .clk(clk), .rst(rst), .run(in_frame), .key(key_reg),
                .plaintext(counter_reg), .plaintext_taken(counter_taken),
                .ciphertext(block), .ciphertext_valid(block_valid), .ciphertext_taken(block_taken)
            );
        end else begin : impossible
            UNROLLED_must_be_0_or_1 error ();
        end
    endgenerate

    keystream_xor #(.BYTES(8)) stream (
        .clk(clk),
        .rst(rst),
        .start(start),
        .in_frame(in_frame),
        .keystream({
            block[7:0], block[15:8], block[23:16], block[31:24],
            block[39:32], block[47:40], block[55:48], block[63:56]
        }),
        .keystream_valid(block_valid),
        .keystream_taken(block_taken),
        .s_axis_tdata(s_axis_tdata),
        .s_axis_tkeep(s_axis_tkeep),
        .s_axis_tlast(s_axis_tlast),
        .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready),
        .m_axis_tdata(m_axis_tdata),
        .m_axis_tkeep(m_axis_tkeep),
        .m_axis_tlast(m_axis_tlast),
        .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready)
    );

    always @(posedge clk) begin
        if (rst) begin
            key_reg <= 0;
            keyed_reg <= 1'b0;
            counter_reg <= 0;
        end else begin
            if (key_valid && key_ready) begin
                key_reg <= key;
                keyed_reg <= 1'b1;
            end
            if (start) counter_reg <= counter;
            else if (counter_taken) counter_reg <= counter_reg + 64'd1;
        end
    end
endmodule

`default_nettype wire
