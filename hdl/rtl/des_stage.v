// One round of DES and its register. As a module, it is synthesized once and copied.

`default_nettype none

module des_stage #(
    // 1 for the sixteenth round of a pass.
    parameter integer LAST = 0
) (
    input  wire        clk,
    input  wire        rst,
    input  wire        advance,
    input  wire [47:0] round_key,
    input  wire [63:0] block_in,
    output wire [63:0] block_out
);
    `include "des.vh"

    reg [63:0] block_reg;

    assign block_out = block_reg;

    always @(posedge clk) begin
        if (rst) block_reg <= 0;
        else if (advance) block_reg <= des_round(block_in, round_key, LAST != 0);
    end
endmodule

`default_nettype wire
