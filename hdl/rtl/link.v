// The board's end of the protocol in docs/reference/fpga-protocol.md: checked bytes in order, in
// both directions, for as long as a session lasts. It has no timer. Any fault ends the session,
// and the host begins another.
`default_nettype none

module link #(
    parameter SUITES    = 1,     // For the greeting.
    parameter CLOCK_KHZ = 50000  // For the greeting.
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] rx_data,
    input  wire       rx_valid,
    output wire [7:0] tx_data,
    output wire       tx_valid,
    input  wire       tx_ready,
    output wire [7:0] m_axis_tdata,
    output wire       m_axis_tvalid,
    input  wire       m_axis_tready,
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tvalid,
    output wire       s_axis_tready,
    input  wire       bad_job,
    output wire       engine_rst,
    output wire       in_session
);
  localparam [7:0] VERSION = 8'd1;
  localparam [7:0] HELLO = 8'h01, JOBS = 8'h02, WIPE = 8'h03;
  localparam [7:0] NOTHING = 8'h00, GREETING = 8'h81, RESULTS = 8'h82, WIPED = 8'h83, FAULT = 8'h84;
  localparam [15:0] WAS_RESET = 16'd1, DAMAGED = 16'd2, OUT_OF_ORDER = 16'd3, OVERRUN = 16'd4;
  localparam [15:0] BAD_JOB = 16'd5;

  // 55 ms of the line at 3 Mbaud, well over the 16 ms that a USB serial chip may sit on a credit.
  localparam WINDOW_BITS = 14;
  localparam [15:0] WINDOW = 16'd1 << WINDOW_BITS;
  // The cores forget their keys in 32 clocks of reset, and their tables in 2,048 more.
  localparam [WINDOW_BITS-1:0] RESET_CLOCKS = 64;
  localparam [15:0] GREETING_SIZE = 16'd10;

  reg open_reg, clearing_reg, wiping_reg, engine_rst_reg, greeting_reg, was_reset_reg, overrun_reg;
  reg [WINDOW_BITS-1:0] cleared_reg;
  reg [7:0] expected_reg, notice_reg;
  reg [15:0] detail_reg, credited_reg;
  reg [79:0] facts_reg;

  wire payload_valid, ended, intact, has_room, start_ready, payload_ready;
  wire [7:0] kind, number, result;
  wire [15:0] argument, freed, results_waiting, unused_waiting, unused_freed;
  wire unused_valid;

  wire command = ended && intact && (kind == HELLO || kind == WIPE);
  wire in_order = kind == JOBS && number == expected_reg;
  wire accepted = open_reg && ended && intact && in_order && !overrun_reg;
  wire refused = open_reg && ((ended && !accepted) || bad_job);
  wire [15:0] uncredited = freed - credited_reg;
  wire noticing = notice_reg != NOTHING;
  // Whatever is there goes out as soon as the line is free. Packets grow when it falls behind.
  wire start_valid = noticing || (open_reg && (results_waiting != 16'd0 || uncredited >= WINDOW / 16));

  assign engine_rst = engine_rst_reg;
  assign in_session = open_reg;

  link_receiver receiver (
      .clk(clk), .rst(rst || wiping_reg), .data(rx_data), .valid(rx_valid),
      .payload_valid(payload_valid), .kind(kind), .number(number), .argument(argument),
      .ended(ended), .intact(intact)
  );

  link_buffer #(.ADDRESS_BITS(WINDOW_BITS)) jobs (
      .clk(clk), .rst(clearing_reg), .sweep(wiping_reg), .sweep_address(cleared_reg),
      .in_data(rx_data), .in_valid(payload_valid && open_reg && kind == JOBS), .in_ready(has_room),
      .commit(accepted),
      .out_data(m_axis_tdata), .out_valid(m_axis_tvalid), .out_ready(m_axis_tready),
      .freed(freed), .waiting(unused_waiting)
  );

  link_buffer #(.ADDRESS_BITS(11)) results (
      .clk(clk), .rst(clearing_reg), .sweep(wiping_reg), .sweep_address(cleared_reg[10:0]),
      .in_data(s_axis_tdata), .in_valid(s_axis_tvalid), .in_ready(s_axis_tready), .commit(1'b1),
      .out_data(result), .out_valid(unused_valid), .out_ready(payload_ready && !greeting_reg),
      .freed(unused_freed), .waiting(results_waiting)
  );

  link_sender sender (
      .clk(clk), .rst(clearing_reg),
      .kind(noticing ? notice_reg : RESULTS), .argument(noticing ? detail_reg : freed),
      .available(!noticing ? results_waiting : notice_reg == GREETING ? GREETING_SIZE : 16'd0),
      .start_valid(start_valid), .start_ready(start_ready),
      .payload(greeting_reg ? facts_reg[79:72] : result), .payload_ready(payload_ready),
      .data(tx_data), .valid(tx_valid), .ready(tx_ready)
  );

  always @(posedge clk) begin
    engine_rst_reg <= clearing_reg && cleared_reg < RESET_CLOCKS;

    if (clearing_reg) begin
      cleared_reg  <= cleared_reg + 1'b1;
      expected_reg <= 8'd0;
      credited_reg <= 16'd0;
      overrun_reg  <= 1'b0;
      if (wiping_reg ? &cleared_reg : cleared_reg == RESET_CLOCKS + 1'b1) begin
        clearing_reg <= 1'b0;
        wiping_reg <= 1'b0;
        open_reg <= notice_reg == GREETING;
      end
    end else if (start_valid && start_ready) begin
      notice_reg <= NOTHING;
      greeting_reg <= notice_reg == GREETING;
      credited_reg <= freed;
      facts_reg <= {VERSION, 7'd0, was_reset_reg, SUITES[15:0], WINDOW, CLOCK_KHZ[31:0]};
      if (notice_reg == GREETING) was_reset_reg <= 1'b0;
    end else if (payload_ready) facts_reg <= {facts_reg[71:0], 8'd0};

    if (payload_valid && open_reg && !has_room) overrun_reg <= 1'b1;
    if (accepted) expected_reg <= expected_reg + 8'd1;
    if (refused) begin
      open_reg   <= 1'b0;
      notice_reg <= FAULT;
      detail_reg <= bad_job ? BAD_JOB : !intact ? DAMAGED : !in_order ? OUT_OF_ORDER : OVERRUN;
    end
    if (command || rst) begin
      open_reg <= 1'b0;
      clearing_reg <= 1'b1;
      cleared_reg <= {WINDOW_BITS{1'b0}};
      wiping_reg <= kind == WIPE;
      notice_reg <= kind == WIPE ? WIPED : GREETING;
      detail_reg <= argument;
    end
    if (rst) begin
      wiping_reg <= 1'b1;
      notice_reg <= FAULT;
      detail_reg <= WAS_RESET;
      was_reset_reg <= 1'b1;
      greeting_reg <= 1'b0;
    end
  end
endmodule

`default_nettype wire
