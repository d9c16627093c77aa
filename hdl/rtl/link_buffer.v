// A queue of bytes. What is written can be read only once it has been committed.
`default_nettype none

module link_buffer #(
    parameter ADDRESS_BITS = 11  // It holds 2^ADDRESS_BITS bytes. At most 15.
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    sweep,          // Under reset: zero the byte at sweep_address.
    input  wire [ADDRESS_BITS-1:0] sweep_address,
    input  wire [             7:0] in_data,
    input  wire                    in_valid,
    output wire                    in_ready,
    input  wire                    commit,
    output wire [             7:0] out_data,
    output wire                    out_valid,
    input  wire                    out_ready,
    output wire [            15:0] freed,          // Bytes ever read, modulo 2^16.
    output wire [            15:0] waiting         // Bytes that can be read now.
);
  reg [7:0] bytes_ram[0:(1<<ADDRESS_BITS)-1];
  reg [15:0] written_reg, committed_reg, freed_reg;
  reg [7:0] data_reg;
  reg valid_reg;

  wire [15:0] held = written_reg - freed_reg;
  wire write = in_valid && in_ready;
  wire fetch = committed_reg != freed_reg && (!valid_reg || out_ready);
  wire [ADDRESS_BITS-1:0] address = sweep ? sweep_address : written_reg[ADDRESS_BITS-1:0];

  assign in_ready = held >> ADDRESS_BITS == 16'd0;
  assign out_data = data_reg;
  assign out_valid = valid_reg;
  assign freed = freed_reg;
  assign waiting = committed_reg - freed_reg + {15'd0, valid_reg};

  always @(posedge clk) begin
    if (write || sweep) bytes_ram[address] <= sweep ? 8'd0 : in_data;
    if (fetch || sweep) data_reg <= bytes_ram[freed_reg[ADDRESS_BITS-1:0]];

    if (write) written_reg <= written_reg + 16'd1;
    if (commit) committed_reg <= written_reg;
    if (fetch) freed_reg <= freed_reg + 16'd1;
    valid_reg <= fetch || (valid_reg && !out_ready);
    if (rst) begin
      written_reg <= 16'd0;
      committed_reg <= 16'd0;
      freed_reg <= 16'd0;
      valid_reg <= 1'b0;
    end
  end
endmodule

`default_nettype wire
