// A synchronous reset from an asynchronous request. It is high at power-up, and stays high for 128
// clocks after the request ends: long enough to wipe the cores, however short the request was.

`default_nettype none

module board_reset (
    input  wire clk,
    input  wire request,
    output wire rst
);
  (* ASYNC_REG = "TRUE" *) reg [1:0] quiet_reg;
  reg [7:0] count_reg;
  reg rst_reg;

  assign rst = rst_reg;

  initial begin
    quiet_reg = 2'b00;
    count_reg = 8'd0;
    rst_reg   = 1'b1;
  end

  always @(posedge clk) begin
    quiet_reg <= {quiet_reg[0], !request};
    if (!quiet_reg[1]) count_reg <= 8'd0;
    else if (!count_reg[7]) count_reg <= count_reg + 8'd1;
    rst_reg <= !count_reg[7];
  end
endmodule

`default_nettype wire
