// AES instructions on PicoRV32's co-processor port. Each takes one clock there. They are R-type,
// under the opcode custom-0, and a register holds a column with row 0 lowest.
//
//   funct3 0  SubBytes of rs1.
//
// With WIDE, the second register lets ShiftRows be done in wires, half in each of two steps:
//
//   funct3 0  SubBytes of rows 0 and 1 of rs1 and rows 2 and 3 of rs2.
//   funct3 1  MixColumns of rows 0 and 2 of rs1 and rows 1 and 3 of rs2.
//   funct3 3  Those rows unmixed, for the last round.
`default_nettype none

module aes_instructions #(
    parameter integer WIDE = 0,      // 1 adds ShiftRows and MixColumns
    parameter integer BLOCK_RAM = 1  // 1 for S-boxes in two block ROMs, 0 for logic
) (
    input  wire        clk,
    input  wire        rst,
    input  wire        valid,
    input  wire [31:0] instruction,
    input  wire [31:0] rs1,
    input  wire [31:0] rs2,
    output wire        ready,
    output wire [31:0] rd
);
    localparam [6:0] CUSTOM_0 = 7'b0001011;

    reg ready_reg;

    wire [2:0]  funct3 = instruction[14:12];
    wire        is_known = funct3 == 3'd0 || WIDE != 0 && (funct3 == 3'd1 || funct3 == 3'd3);
    wire        is_ours = instruction[6:0] == CUSTOM_0 && instruction[31:25] == 7'd0 && is_known;
    wire [15:0] upper = WIDE != 0 ? rs2[31:16] : rs1[31:16];
    wire [31:0] shifted = {rs2[31:24], rs1[23:16], rs2[15:8], rs1[7:0]};
    wire [31:0] substituted;
    wire        unused = ^{instruction[24:15], instruction[11:7], rs2[7:0]};

    function [7:0] xtime(input [7:0] x);
        xtime = {x[6:0], 1'b0} ^ (x[7] ? 8'h1b : 8'h00);
    endfunction

    function [31:0] mix_column(input [31:0] x);
        reg [31:0] below, pairs;
        begin
            below = {x[7:0], x[31:8]};
            pairs = x ^ below;
            mix_column = below ^ {pairs[15:0], pairs[31:16]}
                ^ {xtime(pairs[31:24]), xtime(pairs[23:16]), xtime(pairs[15:8]), xtime(pairs[7:0])};
        end
    endfunction

    assign ready = ready_reg;
    assign rd = WIDE == 0 || !funct3[0] ? substituted : funct3[1] ? shifted : mix_column(shifted);

    aes_sbox #(.BLOCK_RAM(BLOCK_RAM)) low (
        .clk(clk), .rst(1'b0), .enable(1'b1),
        .a(rs1[7:0]), .b(rs1[15:8]), .substituted(substituted[15:0])
    );
    aes_sbox #(.BLOCK_RAM(BLOCK_RAM)) high (
        .clk(clk), .rst(1'b0), .enable(1'b1),
        .a(upper[7:0]), .b(upper[15:8]), .substituted(substituted[31:16])
    );

    always @(posedge clk) ready_reg <= !rst && valid && is_ours && !ready_reg;
endmodule

`default_nettype wire
