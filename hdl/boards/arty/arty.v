// Strongroom on the Arty A7-100T.

`default_nettype none

module arty #(
    parameter integer BAUD   = 3000000,  // At most an eighth of the 50 MHz clock.
    parameter integer SUITES = 193       // Bit n - 1 builds suite number n in.
) (
    input  wire       clk_100mhz,
    input  wire       reset_button_n,
    input  wire       uart_rx,
    output wire       uart_tx,
    output wire [3:0] led  // See strongroom.v.
);
  wire feedback, pll_clk, clk, locked, rst;
  wire [5:1] unused_clocks;

  // 100 MHz * 10 / 20 = 50 MHz. The oscillator's 1,000 MHz is within speed grade 1's 800 to 1,600.
  PLLE2_BASE #(
      .CLKIN1_PERIOD (10.0),
      .CLKFBOUT_MULT (10),
      .CLKOUT0_DIVIDE(20)
  ) pll (
      .CLKIN1(clk_100mhz),
      .CLKFBIN(feedback),
      .CLKFBOUT(feedback),
      .CLKOUT0(pll_clk),
      .CLKOUT1(unused_clocks[1]),
      .CLKOUT2(unused_clocks[2]),
      .CLKOUT3(unused_clocks[3]),
      .CLKOUT4(unused_clocks[4]),
      .CLKOUT5(unused_clocks[5]),
      .LOCKED(locked),
      .PWRDWN(1'b0),
      .RST(1'b0)
  );

  BUFG clock_buffer (
      .I(pll_clk),
      .O(clk)
  );

  board_reset reset (
      .clk(clk),
      .request(!reset_button_n || !locked),
      .rst(rst)
  );

  strongroom #(
      .CLOCK_HZ(50000000),
      .BAUD(BAUD),
      .SUITES(SUITES)
  ) core (
      .clk(clk),
      .rst(rst),
      .uart_rx(uart_rx),
      .uart_tx(uart_tx),
      .led(led)
  );
endmodule

`default_nettype wire
