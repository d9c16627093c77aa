// PicoRV32, with or without our AES instructions. This is what Yosys measures, so the program's
// memory stays outside. That answers a read in the next clock, as block RAM does.
//
// The barrel shifter is on in every build: software AES shifts a lot, and would be unfairly slow
// without it.
`default_nettype none

module processor #(
    parameter integer INSTRUCTIONS = 0,  // 0 for none, 1 for SubBytes, 2 for the wide ones
    parameter integer BLOCK_RAM = 1      // 1 for S-boxes in block ROM, 0 for logic
) (
    input  wire        clk,
    input  wire        rst,
    output wire        trap,
    output wire        read,
    output wire        write,
    output wire [31:0] address,
    output wire [31:0] write_data,
    output wire [3:0]  write_strobe,
    input  wire [31:0] read_data
);
    wire        valid, ready;
    wire [31:0] instruction, rs1, rs2, rd;

    /* verilator lint_off PINMISSING */
    picorv32 #(
        .BARREL_SHIFTER(1'b1), .ENABLE_COUNTERS(1'b0), .ENABLE_PCPI(INSTRUCTIONS != 0),
        .STACKADDR(32'h4000)
    ) core (
        .clk(clk), .resetn(!rst), .trap(trap), .irq(32'd0),
        .mem_ready(1'b1), .mem_rdata(read_data),
        .mem_la_read(read), .mem_la_write(write), .mem_la_addr(address),
        .mem_la_wdata(write_data), .mem_la_wstrb(write_strobe),
        .pcpi_valid(valid), .pcpi_insn(instruction), .pcpi_rs1(rs1), .pcpi_rs2(rs2),
        .pcpi_ready(ready), .pcpi_wr(ready), .pcpi_rd(rd), .pcpi_wait(1'b0)
    );
    /* verilator lint_on PINMISSING */

    generate
        if (INSTRUCTIONS != 0) begin : with_aes
            aes_instructions #(.WIDE(INSTRUCTIONS - 1), .BLOCK_RAM(BLOCK_RAM)) aes (
                .clk(clk), .rst(rst), .valid(valid), .instruction(instruction),
                .rs1(rs1), .rs2(rs2), .ready(ready), .rd(rd)
            );
        end else begin : without
            wire unused = ^{valid, instruction, rs1, rs2};

            assign {ready, rd} = 33'd0;
        end
    endgenerate
endmodule

`default_nettype wire
