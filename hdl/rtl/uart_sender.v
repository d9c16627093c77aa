// Sends 8N1, with no gap between bytes that are ready in time.
`default_nettype none

module uart_sender #(
    parameter STEP = 3932  // The part of a bit that one clock lasts, in 65,536ths.
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] data,
    input  wire       valid,
    output wire       ready,
    output wire       pin
);
  reg [16:0] phase_reg;
  reg [ 3:0] bits_reg;  // How many follow the one that is on the pin.
  reg [ 8:0] shift_reg;

  wire next_bit = phase_reg[16];

  assign ready = next_bit && bits_reg == 4'd0;
  assign pin   = shift_reg[0];

  always @(posedge clk) begin
    phase_reg <= {1'b0, phase_reg[15:0]} + STEP[16:0];
    if (ready && valid) begin
      shift_reg <= {data, 1'b0};
      bits_reg  <= 4'd9;
    end else if (next_bit && bits_reg != 4'd0) begin
      shift_reg <= {1'b1, shift_reg[8:1]};
      bits_reg  <= bits_reg - 4'd1;
    end
    if (rst) begin
      phase_reg <= 17'd0;
      bits_reg  <= 4'd0;
      shift_reg <= 9'h1ff;
    end
  end
endmodule

`default_nettype wire
