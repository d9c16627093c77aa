// 3-DES encryption on one round: a clock to load, 48 rounds, and a clock to hand the block over.

`default_nettype none

module des3_iterated (
    input  wire         clk,
    input  wire         rst,

    // Blocks are taken while this is high, and those under way are dropped when it falls.
    input  wire         run,
    // Must hold while `run` is high.
    input  wire [191:0] key,

    input  wire [63:0]  plaintext,
    output wire         plaintext_taken,

    output reg  [63:0]  ciphertext,
    output wire         ciphertext_valid,
    input  wire         ciphertext_taken
);
    `include "des.vh"

    // C and D for the round after `round` (modulo 32). The middle pass decrypts: it starts from the
    // unturned key, since sixteen rounds make a full turn, and undoes the shifts from the last.
    function [55:0] next_cd(input [55:0] cd, input [4:0] round, input [63:0] k2, input [63:0] k3);
        if (round[3:0] == 4'd15)
            next_cd = round[4] ? rotate_halves(permuted_choice_1(k3), 1) : permuted_choice_1(k2);
        else if (round[4])
            next_cd = single_shift(~round[3:0]) ? rotate_halves(cd, 27) : rotate_halves(cd, 26);
        else if (single_shift(round[3:0] + 4'd1))
            next_cd = rotate_halves(cd, 1);
        else
            next_cd = rotate_halves(cd, 2);
    endfunction

    reg [63:0] block_reg;
    reg [55:0] cd_reg;
    reg [5:0]  round_reg;
    reg        busy_reg;
    reg        valid_reg;

    assign ciphertext_valid = valid_reg;
    assign plaintext_taken = run && !busy_reg && !valid_reg;

    always @(posedge clk) begin
        if (rst) begin
            block_reg <= 0;
            cd_reg <= 0;
            round_reg <= 0;
            busy_reg <= 1'b0;
            valid_reg <= 1'b0;
        end else if (!run) begin
            busy_reg <= 1'b0;
            valid_reg <= 1'b0;
        end else if (busy_reg) begin
            block_reg <= des_round(block_reg, permuted_choice_2(cd_reg), round_reg[3:0] == 4'd15);
            cd_reg <= next_cd(cd_reg, round_reg[4:0], key[127:64], key[63:0]);
            round_reg <= round_reg + 6'd1;
            busy_reg <= round_reg != 6'd47;
            valid_reg <= round_reg == 6'd47;
        end else if (plaintext_taken) begin
            block_reg <= initial_permutation(plaintext);
            cd_reg <= rotate_halves(permuted_choice_1(key[191:128]), 1);
            round_reg <= 0;
            busy_reg <= 1'b1;
        end else if (ciphertext_taken) begin
            valid_reg <= 1'b0;
        end
    end

    // Only when it is wanted, so that a simulator can skip the permutation.
    always @* begin
        ciphertext = 64'd0;
        if (valid_reg) ciphertext = final_permutation(block_reg);
    end
endmodule

`default_nettype wire
