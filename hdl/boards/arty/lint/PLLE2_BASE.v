// For lint only: the ports and parameters that we use of the 7 series' PLL.

`default_nettype none

module PLLE2_BASE #(
    parameter real CLKIN1_PERIOD = 0.0,
    parameter integer CLKFBOUT_MULT = 1,
    parameter integer CLKOUT0_DIVIDE = 1
) (
    input  wire CLKIN1, CLKFBIN, PWRDWN, RST,
    output wire CLKFBOUT, CLKOUT0, CLKOUT1, CLKOUT2, CLKOUT3, CLKOUT4, CLKOUT5, LOCKED
);
  wire unused = ^{CLKIN1_PERIOD > 0.0, CLKFBOUT_MULT > 0, CLKOUT0_DIVIDE > 0, CLKFBIN, PWRDWN};

  assign {CLKFBOUT, CLKOUT0, CLKOUT1, CLKOUT2, CLKOUT3, CLKOUT4, CLKOUT5} = {7{CLKIN1}};
  assign LOCKED = !RST;
endmodule

`default_nettype wire
