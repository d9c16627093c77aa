// ShiftRows and SubBytes, or their inverses, into a register. A block ROM can only be read into a
// register, so this is where the cipher is cut into clocks.
`default_nettype none

module aes_substitute #(
    parameter integer DECRYPT = 0,   // 1 for the inverse steps
    parameter integer BLOCK_RAM = 0  // 1 for S-boxes in eight block ROMs, 0 for logic
) (
    input  wire         clk,
    input  wire         rst,
    input  wire         enable,
    input  wire [127:0] state,
    output wire [127:0] substituted
);
    // Row r takes its byte from r columns to the right, or from r to the left when decrypting.
    localparam integer STRIDE = DECRYPT != 0 ? 13 : 5;

    genvar i;
    generate
        for (i = 0; i < 16; i = i + 2) begin : pair
            aes_sbox #(.INVERSE(DECRYPT), .BLOCK_RAM(BLOCK_RAM)) sbox (
                .clk(clk), .rst(rst), .enable(enable),
                .a(state[8 * (STRIDE * i % 16) +: 8]),
                .b(state[8 * (STRIDE * (i + 1) % 16) +: 8]),
                .substituted(substituted[8 * i +: 16])
            );
        end
    endgenerate
endmodule

`default_nettype wire
