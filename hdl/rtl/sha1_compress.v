// The compression function of SHA-1 (FIPS 180-4), a round a clock.
//
// Each of the final working variables e, d, c, b and a passes through `a` in the last five rounds.
// So one adder adds the chaining value to them as they go by, and the result comes out a word a
// clock, last word first.

`default_nettype none

module sha1_compress (
    input  wire         clk,
    input  wire         rst,

    // First words on top. The block is sampled at `start`; the chaining value must hold throughout.
    input  wire         start,
    input  wire [159:0] chaining,
    input  wire [511:0] block,

    // Words 4 down to 0 of the result. `start` may come again with word 0.
    output wire [31:0]  word,
    output wire [2:0]   word_number,
    output wire         word_valid
);
    localparam [6:0] ROUNDS = 7'd80;

    function [31:0] rotl(input [31:0] x, input integer by);
        rotl = x << by | x >> (32 - by);
    endfunction

    // `quarter` counts runs of twenty rounds.
    function [31:0] f(input [1:0] quarter, input [31:0] b, input [31:0] c, input [31:0] d);
        case (quarter)
            2'd0: f = b & c | ~b & d;
            2'd2: f = b & c | b & d | c & d;
            default: f = b ^ c ^ d;
        endcase
    endfunction

    function [31:0] k(input [1:0] quarter);
        case (quarter)
            2'd0: k = 32'h5a827999;
            2'd1: k = 32'h6ed9eba1;
            2'd2: k = 32'h8f1bbcdc;
            default: k = 32'hca62c1d6;
        endcase
    endfunction

    function [31:0] chaining_word(input [159:0] value, input [2:0] number);
        case (number)
            3'd0: chaining_word = value[159:128];
            3'd1: chaining_word = value[127:96];
            3'd2: chaining_word = value[95:64];
            3'd3: chaining_word = value[63:32];
            default: chaining_word = value[31:0];
        endcase
    endfunction

    reg [31:0]  a_reg, b_reg, c_reg, d_reg, e_reg;
    // W[t] on top, down to W[t + 15].
    reg [511:0] w_reg;
    reg [6:0]   rounds_left_reg;
    reg [1:0]   quarter_reg;
    reg         busy_reg;
    reg [31:0]  word_reg;
    reg [2:0]   word_number_reg;
    reg         word_valid_reg;

    assign word = word_reg;
    assign word_number = word_number_reg;
    assign word_valid = word_valid_reg;

    always @(posedge clk) begin
        word_valid_reg <= 1'b0;
        if (rst) begin
            {a_reg, b_reg, c_reg, d_reg, e_reg} <= 0;
            w_reg <= 0;
            rounds_left_reg <= 0;
            quarter_reg <= 0;
            busy_reg <= 1'b0;
            word_reg <= 0;
            word_number_reg <= 0;
        end else if (start) begin
            {a_reg, b_reg, c_reg, d_reg, e_reg} <= chaining;
            w_reg <= block;
            rounds_left_reg <= ROUNDS;
            quarter_reg <= 0;
            busy_reg <= 1'b1;
        end else if (busy_reg) begin
            a_reg <= rotl(a_reg, 5) + f(quarter_reg, b_reg, c_reg, d_reg) + e_reg
                + w_reg[511:480] + k(quarter_reg);
            {b_reg, c_reg, d_reg, e_reg} <= {a_reg, rotl(b_reg, 30), c_reg, d_reg};
            w_reg <= {
                w_reg[479:0],
                rotl(w_reg[511:480] ^ w_reg[447:416] ^ w_reg[255:224] ^ w_reg[95:64], 1)
            };
            rounds_left_reg <= rounds_left_reg - 7'd1;
            if (rounds_left_reg == 7'd61 || rounds_left_reg == 7'd41 || rounds_left_reg == 7'd21)
                quarter_reg <= quarter_reg + 2'd1;
            busy_reg <= rounds_left_reg != 0;
            if (rounds_left_reg < 7'd5) begin
                word_reg <= (rounds_left_reg[2:0] >= 3'd2 ? rotl(a_reg, 30) : a_reg)
                    + chaining_word(chaining, rounds_left_reg[2:0]);
                word_number_reg <= rounds_left_reg[2:0];
                word_valid_reg <= 1'b1;
            end
        end
    end
endmodule

`default_nettype wire
