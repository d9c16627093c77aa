// For lint only: the ports and parameters that we use of the ECP5's PLL.

`default_nettype none

module EHXPLLL #(
    parameter CLKI_DIV = 1,
    parameter CLKFB_DIV = 1,
    parameter CLKOP_DIV = 1,
    parameter CLKOP_CPHASE = 0,
    parameter FEEDBK_PATH = ""
) (
    input  wire CLKI, CLKFB, RST, STDBY, ENCLKOP, PLLWAKESYNC,
    input  wire PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG,
    output wire CLKOP, LOCK
);
  wire unused_parameters = ^{|CLKI_DIV, |CLKFB_DIV, |CLKOP_DIV, |CLKOP_CPHASE, |FEEDBK_PATH};
  wire unused_controls = ^{CLKFB, STDBY, ENCLKOP, PLLWAKESYNC};
  wire unused_phase = ^{PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG};

  assign CLKOP = CLKI;
  assign LOCK  = !RST;
endmodule

`default_nettype wire
