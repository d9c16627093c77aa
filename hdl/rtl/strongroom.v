// Everything but a board's clock and pins: UART -> link -> job engine -> link -> UART.
`default_nettype none

module strongroom #(
    parameter CLOCK_HZ = 50000000,
    parameter BAUD     = 3000000,   // A real line needs 8 clocks a bit or more. A simulated one, 2.
    parameter SUITES   = 193        // Bit n - 1 builds suite number n in.
) (
    input  wire       clk,
    input  wire       rst,      // Needed at power-up too.
    input  wire       uart_rx,
    output wire       uart_tx,
    output wire [3:0] led       // From 0: in a session, self-test running, it passed, it failed.
);
  localparam [63:0] WIDE_STEP = (64'd65536 * BAUD + 64'd1 * CLOCK_HZ / 2) / (64'd1 * CLOCK_HZ);
  localparam integer STEP = WIDE_STEP[31:0];

  reg passed_reg, failed_reg;  // They outlast the session, so that they can be seen.

  wire [7:0] rx_data, tx_data, job_data, result_data;
  wire rx_valid, tx_valid, tx_ready, job_valid, job_ready, result_valid, result_ready;
  wire bad_job, engine_rst, in_session, test_running, test_ended, test_passed;

  assign led = {failed_reg, passed_reg, test_running, in_session};

  generate
    if (STEP > 32768) begin : too_fast
      BAUD_must_be_at_most_half_of_CLOCK_HZ stop ();
    end
    if (STEP < 64) begin : too_slow
      BAUD_must_be_at_least_a_thousandth_of_CLOCK_HZ stop ();
    end
  endgenerate

  uart_receiver #(.STEP(STEP)) receiver (
      .clk(clk), .rst(rst), .pin(uart_rx), .data(rx_data), .valid(rx_valid)
  );

  uart_sender #(.STEP(STEP)) sender (
      .clk(clk), .rst(rst), .data(tx_data), .valid(tx_valid), .ready(tx_ready), .pin(uart_tx)
  );

  link #(.SUITES(SUITES), .CLOCK_KHZ(CLOCK_HZ / 1000)) protocol (
      .clk(clk), .rst(rst), .rx_data(rx_data), .rx_valid(rx_valid),
      .tx_data(tx_data), .tx_valid(tx_valid), .tx_ready(tx_ready),
      .m_axis_tdata(job_data), .m_axis_tvalid(job_valid), .m_axis_tready(job_ready),
      .s_axis_tdata(result_data), .s_axis_tvalid(result_valid), .s_axis_tready(result_ready),
      .bad_job(bad_job), .engine_rst(engine_rst), .in_session(in_session)
  );

  job_engine #(.SUITES(SUITES)) engine (
      .clk(clk), .rst(engine_rst),
      .s_axis_tdata(job_data), .s_axis_tvalid(job_valid), .s_axis_tready(job_ready),
      .m_axis_tdata(result_data), .m_axis_tvalid(result_valid), .m_axis_tready(result_ready),
      .bad_job(bad_job), .test_running(test_running), .test_ended(test_ended),
      .test_passed(test_passed)
  );

  always @(posedge clk) begin
    if (test_ended && in_session) {failed_reg, passed_reg} <= {!test_passed, test_passed};
    if (test_running || rst) {failed_reg, passed_reg} <= 2'b00;
  end
endmodule

`default_nettype wire
