// ChaCha20 (RFC 8439), without Poly1305. The block counter wraps at 2^32. A key is taken between
// frames, ahead of a start offered on the same clock, and no frame starts until there has been one
// since the reset.
//
// A round is four additions deep, too slow for one clock. It is cut in two here, and two blocks
// chase each other through the halves, so that every adder works on every clock. A pair takes 41
// clocks to mix and 9 to leave: 128 bytes in 50 clocks.

`default_nettype none

module chacha20 (
    input  wire         clk,
    input  wire         rst,

    input  wire [255:0] key,
    input  wire         key_valid,
    output wire         key_ready,

    input  wire [95:0]  nonce,
    input  wire [31:0]  counter,
    input  wire         start_valid,
    output wire         start_ready,

    input  wire [127:0] s_axis_tdata,
    input  wire [15:0]  s_axis_tkeep,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,

    output wire [127:0] m_axis_tdata,
    output wire [15:0]  m_axis_tkeep,
    output wire         m_axis_tlast,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
    // A state holds word 0 in its low bits, which makes each of its rows a beat of the stream.
    localparam [127:0] CONSTANTS = {32'h6b206574, 32'h79622d32, 32'h3320646e, 32'h61707865};
    // Steps 0 and 1 load the two blocks. Step 40 finishes the first, and step 41 the second.
    localparam [5:0] FIRST_DONE = 6'd40, SECOND_DONE = 6'd41;

    function [31:0] swap_bytes(input [31:0] x);
        swap_bytes = {x[7:0], x[15:8], x[23:16], x[31:24]};
    endfunction

    // From first byte on top to first byte lowest.
    function [95:0] nonce_words(input [95:0] x);
        nonce_words = {swap_bytes(x[31:0]), swap_bytes(x[63:32]), swap_bytes(x[95:64])};
    endfunction

    function [255:0] key_words(input [255:0] x);
        integer i;
        for (i = 0; i < 8; i = i + 1) key_words[32*i +: 32] = swap_bytes(x[255-32*i -: 32]);
    endfunction

    function [31:0] rotl(input [31:0] x, input integer by);
        rotl = x << by | x >> (32 - by);
    endfunction

    // Half of a quarter round on each of the four columns.
    function [511:0] half_round(input [511:0] x, input integer d_by, input integer b_by);
        integer i;
        reg [31:0] a, b, c, d;
        for (i = 0; i < 128; i = i + 32) begin
            a = x[i +: 32] + x[128+i +: 32];
            d = rotl(x[384+i +: 32] ^ a, d_by);
            c = x[256+i +: 32] + d;
            b = rotl(x[128+i +: 32] ^ c, b_by);
            half_round[i +: 32] = a;
            half_round[128+i +: 32] = b;
            half_round[256+i +: 32] = c;
            half_round[384+i +: 32] = d;
        end
    endfunction

    // Swaps words c and r - c (mod 4) of each row r. That stands the diagonals up as columns and
    // is its own inverse, so column rounds and diagonal rounds are the same circuit.
    function [511:0] reflect(input [511:0] x);
        reflect = {
            x[384 +: 32], x[416 +: 32], x[448 +: 32], x[480 +: 32],
            x[352 +: 32], x[256 +: 32], x[288 +: 32], x[320 +: 32],
            x[192 +: 32], x[224 +: 32], x[128 +: 32], x[160 +: 32],
            x[32 +: 32],  x[64 +: 32],  x[96 +: 32],  x[0 +: 32]
        };
    endfunction

    function [127:0] add_words(input [127:0] x, input [127:0] y);
        add_words = {
            x[127:96] + y[127:96], x[95:64] + y[95:64], x[63:32] + y[63:32], x[31:0] + y[31:0]
        };
    endfunction

    function [127:0] row(input [511:0] x, input [1:0] number);
        row = number[1] ? (number[0] ? x[511:384] : x[383:256])
            : (number[0] ? x[255:128] : x[127:0]);
    endfunction

    reg [255:0] key_reg;
    reg         keyed_reg;
    reg [95:0]  nonce_reg;
    // Of the block being loaded or leaving.
    reg [31:0]  counter_reg;
    // One block between rounds, and the other half way through one.
    reg [511:0] whole_reg;
    reg [511:0] half_reg;
    reg [5:0]   step_reg;
    reg         leaving_reg;
    reg [1:0]   row_reg;
    reg [127:0] keystream_reg;
    reg         valid_reg;

    wire in_frame;
    wire keystream_taken;
    wire start = start_valid && start_ready;

    assign key_ready = !in_frame;
    assign start_ready = keyed_reg && !in_frame && !key_valid;

    keystream_xor #(.BYTES(16)) stream (
        .clk(clk),
        .rst(rst),
        .start(start),
        .in_frame(in_frame),
        .keystream(keystream_reg),
        .keystream_valid(valid_reg),
        .keystream_taken(keystream_taken),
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
        if (keystream_taken) valid_reg <= 1'b0;

        if (rst) begin
            key_reg <= 0;
            keyed_reg <= 1'b0;
            nonce_reg <= 0;
            counter_reg <= 0;
            whole_reg <= 0;
            half_reg <= 0;
            keystream_reg <= 0;
        end else if (!in_frame) begin
            if (key_valid) begin
                key_reg <= key_words(key);
                keyed_reg <= 1'b1;
            end
            if (start) begin
                nonce_reg <= nonce_words(nonce);
                counter_reg <= counter;
            end
        end else if (!leaving_reg) begin
            if (step_reg < 6'd2) whole_reg <= {nonce_reg, counter_reg, key_reg, CONSTANTS};
            else whole_reg <= reflect(half_round(half_reg, 8, 7));
            half_reg <= half_round(whole_reg, 16, 12);
            // Up for the second block's load, then back for the first block's final addition.
            if (step_reg < 6'd2) counter_reg <= counter_reg + {{31{step_reg[0]}}, 1'b1};
            step_reg <= step_reg == SECOND_DONE ? 6'd0 : step_reg + 6'd1;
            leaving_reg <= step_reg >= FIRST_DONE;
        end else if (!valid_reg || keystream_taken) begin
            keystream_reg <= add_words(
                row(whole_reg, row_reg), row({nonce_reg, counter_reg, key_reg, CONSTANTS}, row_reg)
            );
            valid_reg <= 1'b1;
            row_reg <= row_reg + 2'd1;
            if (row_reg == 2'd3) begin
                counter_reg <= counter_reg + 32'd1;
                leaving_reg <= 1'b0;
            end
        end

        if (rst || !in_frame) begin
            step_reg <= 0;
            leaving_reg <= 1'b0;
            row_reg <= 0;
            valid_reg <= 1'b0;
        end
    end
endmodule

`default_nettype wire
