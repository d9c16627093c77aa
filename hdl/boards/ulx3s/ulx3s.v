// Strongroom on the ULX3S 85F.

`default_nettype none

module ulx3s #(
    parameter integer BAUD   = 3000000,  // The USB chip goes no faster.
    parameter integer SUITES = 193       // Bit n - 1 builds suite number n in.
) (
    input  wire       clk_25mhz,
    input  wire       reset_button,
    input  wire       uart_rx,
    output wire       uart_tx,
    output wire [7:0] led  // 0 to 3: see strongroom.v. 7: the clock runs and reset is over.
);
  wire clk, locked, rst;

  assign led[7:4] = {!rst, 3'b000};

  // 25 MHz * 2 = 50 MHz, from a 600 MHz oscillator. The values are those that ecppll gives.
  (* FREQUENCY_PIN_CLKI = "25", FREQUENCY_PIN_CLKOP = "50" *)
  (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
      .CLKI_DIV(1),
      .CLKFB_DIV(2),
      .CLKOP_DIV(12),
      .CLKOP_CPHASE(5),
      .FEEDBK_PATH("CLKOP")
  ) pll (
      .CLKI(clk_25mhz),
      .CLKFB(clk),
      .CLKOP(clk),
      .LOCK(locked),
      .RST(1'b0),
      .STDBY(1'b0),
      .PHASESEL0(1'b0),
      .PHASESEL1(1'b0),
      .PHASEDIR(1'b1),
      .PHASESTEP(1'b1),
      .PHASELOADREG(1'b1),
      .PLLWAKESYNC(1'b0),
      .ENCLKOP(1'b0)
  );

  board_reset reset (
      .clk(clk),
      .request(reset_button || !locked),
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
      .led(led[3:0])
  );
endmodule

`default_nettype wire
