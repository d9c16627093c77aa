// Pattern generator -> AES-128 -> error insertion -> inverse AES-128 -> checker.
//
// The report is three numbers, from the top down: blocks that came back wrong (32 bits), clocks
// taken (32), and a signature of the ciphertext (64). The host recomputes the signature, since two
// cores that did nothing would also give the pattern back.
`default_nettype none

module self_test #(
    parameter UNROLLED  = 0,  // As in aes_core.
    parameter BLOCK_RAM = 1
) (
    input  wire         clk,
    input  wire         rst,
    input  wire [127:0] key,
    input  wire         key_valid,
    output wire         key_ready,
    input  wire [127:0] seed,          // The first block. Each next one is its double in GF(2^128).
    input  wire [ 31:0] blocks,
    input  wire [ 31:0] error_every,   // Flip a bit in every so many blocks. 0 for none.
    input  wire         start_valid,
    output wire         start_ready,
    output wire [127:0] report,
    output wire         report_valid,
    input  wire         report_ready,
    output wire         running,
    output wire         passed
);
  reg [127:0] made_reg, expected_reg;
  reg [31:0] to_make_reg, to_check_reg, every_reg, until_error_reg, errors_reg, clocks_reg;
  reg [63:0] signature_reg;
  reg running_reg, report_valid_reg, wrong_reg;

  wire [127:0] ciphertext, returned;
  wire [1:0] keyed;
  wire [3:0] unused_sideband;
  wire made_ready, ciphertext_valid, ciphertext_ready, returned_valid;
  wire made_valid = to_make_reg != 32'd0;
  wire spoil = until_error_reg == 32'd1;

  assign key_ready = &keyed && !running_reg;
  assign start_ready = key_ready && !report_valid_reg;
  assign report = {errors_reg, clocks_reg, signature_reg};
  assign report_valid = report_valid_reg;
  assign running = running_reg;
  assign passed = errors_reg == 32'd0;

  aes_core #(.KEY_BITS(128), .DECRYPT(0), .UNROLLED(UNROLLED), .BLOCK_RAM(BLOCK_RAM)) forward (
      .clk(clk), .rst(rst), .key(key), .key_valid(key_valid && key_ready), .key_ready(keyed[0]),
      .s_axis_tdata(made_reg), .s_axis_tuser(1'b0), .s_axis_tlast(1'b0),
      .s_axis_tvalid(made_valid), .s_axis_tready(made_ready),
      .m_axis_tdata(ciphertext), .m_axis_tuser(unused_sideband[0]), .m_axis_tlast(unused_sideband[1]),
      .m_axis_tvalid(ciphertext_valid), .m_axis_tready(ciphertext_ready)
  );

  aes_core #(.KEY_BITS(128), .DECRYPT(1), .UNROLLED(UNROLLED), .BLOCK_RAM(BLOCK_RAM)) backward (
      .clk(clk), .rst(rst), .key(key), .key_valid(key_valid && key_ready), .key_ready(keyed[1]),
      .s_axis_tdata({ciphertext[127:1], ciphertext[0] ^ spoil}), .s_axis_tuser(1'b0),
      .s_axis_tlast(1'b0), .s_axis_tvalid(ciphertext_valid), .s_axis_tready(ciphertext_ready),
      .m_axis_tdata(returned), .m_axis_tuser(unused_sideband[2]), .m_axis_tlast(unused_sideband[3]),
      .m_axis_tvalid(returned_valid), .m_axis_tready(1'b1)
  );

  function [127:0] doubled(input [127:0] x);
    doubled = {x[126:0], 1'b0} ^ {120'd0, 8'h87 & {8{x[127]}}};
  endfunction

  always @(posedge clk) begin
    if (report_ready) report_valid_reg <= 1'b0;
    if (running_reg) begin
      clocks_reg <= clocks_reg + 32'd1;
      if (made_valid && made_ready) begin
        made_reg <= doubled(made_reg);
        to_make_reg <= to_make_reg - 32'd1;
      end
      if (ciphertext_valid && ciphertext_ready) begin
        signature_reg <= {signature_reg[62:0], signature_reg[63]} ^ ciphertext[127:64] ^ ciphertext[63:0];
        if (until_error_reg != 32'd0) until_error_reg <= spoil ? every_reg : until_error_reg - 32'd1;
      end
      wrong_reg <= returned_valid && returned != expected_reg;
      if (returned_valid) begin
        expected_reg <= doubled(expected_reg);
        to_check_reg <= to_check_reg - 32'd1;
      end
      if (wrong_reg) errors_reg <= errors_reg + 32'd1;
      if (to_check_reg == 32'd0) {running_reg, report_valid_reg} <= 2'b01;
    end else if (start_valid && start_ready) begin
      made_reg <= seed;
      expected_reg <= seed;
      {to_make_reg, to_check_reg} <= {2{blocks}};
      {every_reg, until_error_reg} <= {2{error_every}};
      {errors_reg, clocks_reg, signature_reg} <= 128'd0;
      running_reg <= 1'b1;
    end
    if (rst) begin
      made_reg <= 128'd0;
      expected_reg <= 128'd0;
      {to_make_reg, to_check_reg, every_reg, until_error_reg} <= 128'd0;
      {errors_reg, clocks_reg, signature_reg} <= 128'd0;
      {running_reg, report_valid_reg, wrong_reg} <= 3'd0;
    end
  end
endmodule

`default_nettype wire
