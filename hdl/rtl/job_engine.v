// Turns a stream of jobs into a stream of results, as docs/reference/fpga-protocol.md specifies.
//
// It holds one 16-byte block and talks to one unit of the cipher bank at a time. That takes about
// 10 clocks a byte with the slowest cipher, and the line brings a byte every 167.
`default_nettype none

module job_engine #(
    parameter SUITES = 1  // Bit n - 1 builds suite number n in.
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] s_axis_tdata,
    input  wire       s_axis_tvalid,
    output wire       s_axis_tready,
    output wire [7:0] m_axis_tdata,
    output wire       m_axis_tvalid,
    input  wire       m_axis_tready,
    output wire       bad_job,        // Holds until a reset.
    output wire       test_running,
    output wire       test_ended,
    output wire       test_passed
);
  `include "job_units.vh"
  localparam [15:0] UNITS = {6'd0, 1'b1, SUITES[7:0], 1'b0};

  localparam [3:0] HEADER = 4'd0, CHECK = 4'd1, REFUSE = 4'd2, KEYS = 4'd3, LOAD = 4'd4;
  localparam [3:0] START = 4'd5, NEXT = 4'd6, GATHER = 4'd7, PUT = 4'd8, GET = 4'd9, EMIT = 4'd10;
  localparam [3:0] TAG = 4'd11;

  reg [3:0] state_reg;
  reg [5:0] count_reg;
  reg [7:0] unit_reg, flags_reg;
  reg [ 15:0] aad_left_reg;
  reg [ 31:0] data_left_reg;
  reg [255:0] key_reg;
  reg [127:0] nonce_reg, block_reg;
  reg [15:0] keep_reg;
  reg to_mac_reg;  // The bank is addressed as GMAC, not as the job's cipher.
  reg is_aad_reg, is_tag_reg;
  reg associated_reg, last_reg;  // A clock late, as is the bank.

  wire decrypt = flags_reg[0];
  wire with_mac = flags_reg[1];
  wire [3:0] unit = unit_reg[3:0];
  wire makes_tag = unit <= CCM_128 || unit == SELF_TEST;
  wire no_data = data_left_reg == 32'd0;
  wire at_end = aad_left_reg == 16'd0 && no_data;
  wire section_ended = is_aad_reg ? aad_left_reg == 16'd0 : no_data;
  wire taken = s_axis_tvalid && s_axis_tready;

  wire done;
  wire [127:0] got;

  assign s_axis_tready = state_reg == HEADER || state_reg == KEYS || (state_reg == GATHER && !section_ended);
  assign m_axis_tdata = block_reg[7:0];
  assign m_axis_tvalid = state_reg == EMIT;
  assign bad_job = state_reg == REFUSE;

  cipher_bank #(.SUITES(SUITES)) bank (
      .clk(clk), .rst(rst),
      .unit(to_mac_reg ? GCM_256 : unit),
      .load_wanted(state_reg == LOAD), .start_wanted(state_reg == START),
      .put_wanted(state_reg == PUT), .get_wanted(state_reg == GET), .done(done),
      .key(key_reg), .decrypt(decrypt), .nonce(nonce_reg),
      .aad_length(aad_left_reg), .length(data_left_reg[23:0]),
      .block(block_reg), .keep(keep_reg), .associated(associated_reg), .last(last_reg), .got(got),
      .test_running(test_running), .test_ended(test_ended), .test_passed(test_passed)
  );

  function well_formed(input [15:0] aad_length, input [31:0] length);
    begin
      well_formed = unit_reg[7:4] == 4'd0 && UNITS[unit] && flags_reg[7:2] == 6'd0;
      if (with_mac) well_formed = well_formed && unit >= CBC_128 && aad_length[3:0] == 4'd0;
      else if (!makes_tag) well_formed = well_formed && aad_length == 16'd0;
      case (unit)
        CCM_128: well_formed = well_formed && aad_length < 16'hff00 && length < 32'h1000000;
        CBC_128, CBC_256: well_formed = well_formed && length[3:0] == 4'd0;
        SELF_TEST: well_formed = well_formed && !with_mac && at_end;
        default: ;
      endcase
    end
  endfunction

  // After the cipher's keys come GMAC's, if the job has any.
  task after_keys;
    begin
      to_mac_reg <= 1'b1;
      if (with_mac && !to_mac_reg) state_reg <= KEYS;
      else state_reg <= at_end && !makes_tag && !with_mac ? HEADER : NEXT;
    end
  endtask

  always @(posedge clk) begin
    associated_reg <= is_aad_reg || to_mac_reg;
    last_reg <= at_end;
    case (state_reg)
      HEADER:
      if (taken) begin
        {unit_reg, flags_reg, aad_left_reg, data_left_reg} <=
            {flags_reg, aad_left_reg, data_left_reg, s_axis_tdata};
        count_reg <= count_reg == 6'd7 ? 6'd0 : count_reg + 6'd1;
        if (count_reg == 6'd7) state_reg <= CHECK;
      end
      CHECK: begin
        to_mac_reg <= 1'b0;
        is_tag_reg <= 1'b0;
        state_reg  <= well_formed(aad_left_reg, data_left_reg) ? KEYS : REFUSE;
      end
      KEYS:
      if (taken) begin
        key_reg   <= {key_reg[247:0], nonce_reg[127:120]};
        nonce_reg <= {nonce_reg[119:0], s_axis_tdata};
        count_reg <= count_reg == 6'd47 ? 6'd0 : count_reg + 6'd1;
        if (count_reg == 6'd47) begin
          // A plain cipher has no way to end a frame that has no data.
          if (to_mac_reg || makes_tag || !no_data) state_reg <= LOAD;
          else after_keys;
        end
      end
      LOAD:  if (done) state_reg <= START;
      START: if (done) after_keys;
      NEXT: begin
        // An empty frame goes as one empty block of associated data.
        is_aad_reg <= aad_left_reg != 16'd0 || no_data;
        state_reg  <= GATHER;
      end
      GATHER:
      if (taken || section_ended) begin
        block_reg <= {taken ? s_axis_tdata : 8'd0, block_reg[127:8]};
        keep_reg  <= {taken, keep_reg[15:1]};
        if (taken && is_aad_reg) aad_left_reg <= aad_left_reg - 16'd1;
        if (taken && !is_aad_reg) data_left_reg <= data_left_reg - 32'd1;
        count_reg <= count_reg == 6'd15 ? 6'd0 : count_reg + 6'd1;
        to_mac_reg <= with_mac && (is_aad_reg || decrypt);  // GMAC covers the ciphertext.
        if (count_reg == 6'd15) state_reg <= PUT;
      end
      PUT:
      if (done) begin
        to_mac_reg <= 1'b0;
        if (is_aad_reg) state_reg <= at_end ? TAG : NEXT;
        else if (!to_mac_reg) state_reg <= GET;
        else if (!decrypt) state_reg <= EMIT;
      end
      GET:
      if (done) begin
        block_reg  <= got;
        to_mac_reg <= 1'b1;
        state_reg  <= with_mac && !decrypt && !is_tag_reg ? PUT : EMIT;
      end
      EMIT:
      if (m_axis_tready) begin
        block_reg <= {8'd0, block_reg[127:8]};
        keep_reg  <= keep_reg >> 1;
        if (!keep_reg[1]) begin
          if (!at_end) state_reg <= NEXT;
          else state_reg <= (makes_tag || with_mac) && !is_tag_reg ? TAG : HEADER;
        end
      end
      TAG: begin
        to_mac_reg <= with_mac;
        is_tag_reg <= 1'b1;
        keep_reg   <= 16'hffff;
        state_reg  <= GET;
      end
      default: ;
    endcase
    if (rst) begin
      state_reg <= HEADER;
      count_reg <= 6'd0;
      {unit_reg, flags_reg, aad_left_reg, data_left_reg} <= 64'd0;
      key_reg <= 256'd0;
      nonce_reg <= 128'd0;
      block_reg <= 128'd0;
      keep_reg <= 16'd0;
      {to_mac_reg, is_aad_reg, is_tag_reg} <= 3'd0;
    end
  end
endmodule

`default_nettype wire
