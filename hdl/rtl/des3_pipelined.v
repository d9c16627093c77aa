// 3-DES encryption as a pipeline of 48 rounds, which stalls as one. Every round key is a fixed
// selection of the key's bits, so the key schedule is only wiring.

`default_nettype none

module des3_pipelined (
    input  wire         clk,
    input  wire         rst,

    // Blocks are taken while this is high, and those under way are dropped when it falls.
    input  wire         run,
    // Must hold while `run` is high.
    input  wire [191:0] key,

    input  wire [63:0]  plaintext,
    output wire         plaintext_taken,

    output wire [63:0]  ciphertext,
    output wire         ciphertext_valid,
    input  wire         ciphertext_taken
);
    `include "des.vh"

    localparam integer ROUNDS = 48;

    // How far C and D have turned by this round of an encryption, counted from 0.
    function integer rotation(input integer round);
        integer i;
        begin
            rotation = 0;
            for (i = 0; i <= round; i = i + 1) rotation = rotation + (single_shift(i[3:0]) ? 1 : 2);
        end
    endfunction

    reg [ROUNDS-1:0] valid_reg;

    wire [63:0] blocks [0:ROUNDS];
    wire        advance = run && (!ciphertext_valid || ciphertext_taken);

    assign blocks[0] = initial_permutation(plaintext);
    assign plaintext_taken = advance;
    assign ciphertext = final_permutation(blocks[ROUNDS]);
    assign ciphertext_valid = valid_reg[ROUNDS-1];

    genvar n;
    generate
        for (n = 0; n < ROUNDS; n = n + 1) begin : stage
            localparam integer PASS = n / 16;
            // The middle pass decrypts, so it takes its round keys backwards.
            localparam integer ROTATION = rotation(PASS == 1 ? 15 - n % 16 : n % 16);

            wire [55:0] cd = permuted_choice_1(key[191-64*PASS -: 64]);

            des_stage #(.LAST(n % 16 == 15 ? 1 : 0)) one_round (
                .clk(clk), .rst(rst), .advance(advance),
                .round_key(permuted_choice_2(rotate_halves(cd, ROTATION))),
                .block_in(blocks[n]), .block_out(blocks[n+1])
            );
        end
    endgenerate

    always @(posedge clk) begin
        if (rst || !run) valid_reg <= 0;
        else if (advance) valid_reg <= {valid_reg[ROUNDS-2:0], 1'b1};
    end
endmodule

`default_nettype wire
