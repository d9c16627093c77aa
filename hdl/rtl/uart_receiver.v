// Receives 8N1. A byte whose stop bit is low is dropped, and the link's CRC notices.
`default_nettype none

module uart_receiver #(
    parameter STEP = 3932  // The part of a bit that one clock lasts, in 65,536ths.
) (
    input  wire       clk,
    input  wire       rst,
    input  wire       pin,
    output wire [7:0] data,
    output wire       valid
);
  localparam [3:0] START = 4'd10, STOP = 4'd1, IDLE = 4'd0;

  reg  [ 1:0] pin_reg;  // The pin is not in step with the clock.
  reg  [15:0] phase_reg;
  reg  [ 3:0] bits_reg;
  reg  [ 7:0] data_reg;
  reg         valid_reg;

  wire        level = pin_reg[1];
  wire [16:0] phase_next = {1'b0, phase_reg} + STEP[16:0];

  assign data  = data_reg;
  assign valid = valid_reg;

  always @(posedge clk) begin
    pin_reg   <= {pin_reg[0], pin};
    phase_reg <= phase_next[15:0];
    valid_reg <= 1'b0;
    if (bits_reg == IDLE) begin
      phase_reg <= 16'h8000;  // So that each bit is sampled in its middle.
      if (!level) bits_reg <= START;
    end else if (phase_next[16]) begin
      bits_reg <= bits_reg == START && level ? IDLE : bits_reg - 4'd1;
      if (bits_reg == STOP) valid_reg <= level;
      else data_reg <= {level, data_reg[7:1]};
    end
    if (rst) begin
      pin_reg   <= 2'b11;
      bits_reg  <= IDLE;
      data_reg  <= 8'd0;
      valid_reg <= 1'b0;
    end
  end
endmodule

`default_nettype wire
