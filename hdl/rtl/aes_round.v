// One stage of aes_pipeline, with its round key: from one round's S-boxes to the next one's.
`default_nettype none

module aes_round #(
    parameter integer DECRYPT = 0,    // 1 for the inverse cipher
    parameter integer BLOCK_RAM = 0,  // 1 for S-boxes in block ROM, 0 for logic
    parameter integer FIRST = 0       // 1 for the stage that takes the input, and mixes no columns
) (
    input  wire         clk,
    input  wire         rst,
    input  wire         load,
    input  wire [127:0] round_key,
    input  wire         advance,
    input  wire [127:0] state,
    output wire [127:0] substituted
);
    `include "aes_functions.vh"

    reg [127:0] round_key_reg;
    reg [127:0] mixed;

    aes_substitute #(.DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM)) substitute (
        .clk(clk), .rst(rst), .enable(advance), .state(mixed), .substituted(substituted)
    );

    always @(posedge clk)
        if (rst) round_key_reg <= 128'd0;
        else if (load) round_key_reg <= round_key;

    always @*
        if (FIRST != 0) mixed = state ^ round_key_reg;
        else if (DECRYPT != 0) mixed = inv_mix_columns(state ^ round_key_reg);
        else mixed = mix_columns(state) ^ round_key_reg;
endmodule

`default_nettype wire
