// The looped 3-DES core behind streams of 16 bytes, like the other ciphers'.
`default_nettype none

module des3_wide (
    input  wire         clk,
    input  wire         rst,
    input  wire [191:0] key,
    input  wire         key_valid,
    output wire         key_ready,
    input  wire [ 63:0] counter,
    input  wire         start_valid,
    output wire         start_ready,
    input  wire [127:0] s_axis_tdata,
    input  wire [ 15:0] s_axis_tkeep,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,
    output wire [127:0] m_axis_tdata,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
  reg in_high_reg, out_high_reg;
  reg [63:0] low_reg;

  wire in_ready, out_last, out_valid;
  wire [63:0] out_data;
  wire [7:0] unused_keep;
  wire in_ends_beat = in_high_reg || !s_axis_tkeep[8];
  wire out_ends_beat = out_high_reg || out_last;
  wire out_ready = m_axis_tready || !out_ends_beat;

  assign s_axis_tready = in_ready && in_ends_beat;
  assign m_axis_tdata  = out_high_reg ? {out_data, low_reg} : {64'd0, out_data};
  assign m_axis_tvalid = out_valid && out_ends_beat;

  des3_ctr #(.UNROLLED(0)) cipher (
      .clk(clk), .rst(rst), .key(key), .key_valid(key_valid), .key_ready(key_ready),
      .counter(counter), .start_valid(start_valid), .start_ready(start_ready),
      .s_axis_tdata(in_high_reg ? s_axis_tdata[127:64] : s_axis_tdata[63:0]),
      .s_axis_tkeep(in_high_reg ? s_axis_tkeep[15:8] : s_axis_tkeep[7:0]),
      .s_axis_tlast(s_axis_tlast && in_ends_beat), .s_axis_tvalid(s_axis_tvalid),
      .s_axis_tready(in_ready),
      .m_axis_tdata(out_data), .m_axis_tkeep(unused_keep), .m_axis_tlast(out_last),
      .m_axis_tvalid(out_valid), .m_axis_tready(out_ready)
  );

  always @(posedge clk) begin
    if (s_axis_tvalid && in_ready) in_high_reg <= !in_ends_beat;
    if (out_valid && out_ready) begin
      out_high_reg <= !out_ends_beat;
      low_reg <= out_data;
    end
    if (rst) begin
      in_high_reg <= 1'b0;
      out_high_reg <= 1'b0;
      low_reg <= 64'd0;
    end
  end
endmodule

`default_nettype wire
