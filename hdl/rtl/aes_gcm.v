// AES-GCM and GMAC (NIST SP 800-38D), with a 12-byte nonce and a 16-byte tag.
//
// Give a key, then for each frame a nonce and a direction, and its beats: associated data first,
// marked by tuser. Out come the data beats and then the computed tag, which the caller compares when
// decrypting. A beat with no bytes is skipped, apart from its tlast.
//
// Everything is a job that passes through AES in order, with its bytes alongside in tuser: the hash
// key, each beat, the lengths, and last the tag, whose counter block is the frame's first. So the
// front only counts, the back only XORs and hashes, and one frame follows another into the pipeline
// without waiting for it to drain. With UNROLLED, a frame takes five clocks more than its beats.

`default_nettype none

module aes_gcm #(
    parameter integer KEY_BITS  = 256,  // 128 or 256.
    parameter integer UNROLLED  = 1,    // 1: a beat a clock. 0: a beat in 33 clocks, and small.
    parameter integer BLOCK_RAM = 1     // 1: S-boxes in block RAM. 0: in logic.
) (
    input wire clk,
    input wire rst,

    input  wire [KEY_BITS-1:0] key,
    input  wire                key_valid,
    output wire                key_ready,

    input  wire [95:0] nonce,
    input  wire        decrypt,
    input  wire        start_valid,
    output wire        start_ready,

    input  wire [127:0] s_axis_tdata,
    input  wire [ 15:0] s_axis_tkeep,
    input  wire         s_axis_tuser,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,

    output wire [127:0] m_axis_tdata,
    output wire [ 15:0] m_axis_tkeep,
    output wire         m_axis_tlast,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
  // The front's state is the job that it offers next, or one of the last two, which offer none.
  localparam [2:0] HASH_KEY = 3'd0, ASSOCIATED = 3'd1, ENCRYPT = 3'd2, DECRYPT = 3'd3;
  localparam [2:0] LENGTHS = 3'd4, TAG = 3'd5, NO_KEY = 3'd6, IDLE = 3'd7;

  function [31:0] swap(input [31:0] word);
    swap = {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction

  function [63:0] bit_length(input [31:0] bytes);
    bit_length = {swap({bytes[28:0], 3'd0}), swap({29'd0, bytes[31:29]})};
  endfunction

  function [127:0] kept(input [127:0] data, input [15:0] keep);
    integer i;
    for (i = 0; i < 16; i = i + 1) kept[8*i+:8] = keep[i] ? data[8*i+:8] : 8'd0;
  endfunction

  function [31:0] count(input [15:0] keep);
    integer i;
    begin
      count = 32'd0;
      for (i = 0; i < 16; i = i + 1) if (keep[i]) count = i + 1;
    end
  endfunction

  reg [ 2:0] state_reg;
  reg [95:0] nonce_reg;  // In the order of a beat.
  reg [31:0] counter_reg;

  reg [31:0] associated_length_reg, data_length_reg;
  reg [127:0] block_reg;
  reg block_is_key_reg, block_last_reg, block_valid_reg;
  reg [127:0] out_data_reg;
  reg [ 15:0] out_keep_reg;
  reg out_last_reg, out_valid_reg;

  wire aes_key_ready, aes_ready;
  wire between_frames = state_reg == NO_KEY || state_reg == IDLE;
  wire in_frame = state_reg == ENCRYPT || state_reg == DECRYPT;
  wire offering = in_frame ? s_axis_tvalid
                : state_reg == HASH_KEY ? aes_key_ready : !between_frames;
  wire [2:0] next_job = in_frame && s_axis_tuser ? ASSOCIATED : state_reg;

  wire [127:0] keystream, data, hash;
  wire [15:0] keep;
  wire [ 2:0] job;
  wire job_valid, block_ready, hash_valid, unused_last;
  wire job_ready = (!out_valid_reg || m_axis_tready)
                && (job == TAG ? hash_valid : !block_valid_reg || block_ready);
  wire take_job = job_valid && job_ready;

  assign key_ready = between_frames && aes_key_ready;
  assign start_ready = state_reg == IDLE && !key_valid;
  assign s_axis_tready = in_frame && aes_ready;

  assign m_axis_tdata = out_data_reg;
  assign m_axis_tkeep = out_keep_reg;
  assign m_axis_tlast = out_last_reg;
  assign m_axis_tvalid = out_valid_reg;

  aes_core #(
      .KEY_BITS (KEY_BITS),
      .DECRYPT  (0),
      .UNROLLED (UNROLLED),
      .BLOCK_RAM(BLOCK_RAM),
      .USER_BITS(3 + 16 + 128)
  ) aes (
      .clk(clk),
      .rst(rst),
      .key(key),
      .key_valid(key_valid && between_frames),
      .key_ready(aes_key_ready),
      .s_axis_tdata({swap(counter_reg), nonce_reg}),
      .s_axis_tuser({next_job, s_axis_tkeep, s_axis_tdata}),
      .s_axis_tlast(1'b0),
      .s_axis_tvalid(offering),
      .s_axis_tready(aes_ready),
      .m_axis_tdata(keystream),
      .m_axis_tuser({job, keep, data}),
      .m_axis_tlast(unused_last),
      .m_axis_tvalid(job_valid),
      .m_axis_tready(!job_valid || job_ready)
  );

  ghash #(
      .UNROLLED(UNROLLED)
  ) hasher (
      .clk(clk),
      .rst(rst),
      .s_axis_tdata(block_reg),
      .s_axis_tuser(block_is_key_reg),
      .s_axis_tlast(block_last_reg),
      .s_axis_tvalid(block_valid_reg),
      .s_axis_tready(block_ready),
      .m_axis_tdata(hash),
      .m_axis_tvalid(hash_valid),
      .m_axis_tready(take_job && job == TAG)
  );

  always @(posedge clk) begin : front
    if (rst || key_valid && key_ready) begin
      state_reg   <= rst ? NO_KEY : HASH_KEY;
      nonce_reg   <= 96'd0;
      counter_reg <= 32'd0;
    end else if (start_valid && start_ready) begin
      state_reg   <= decrypt ? DECRYPT : ENCRYPT;
      nonce_reg   <= {swap(nonce[31:0]), swap(nonce[63:32]), swap(nonce[95:64])};
      counter_reg <= 32'd2;
    end else if (offering && aes_ready) begin
      if (in_frame) begin
        if (s_axis_tlast) state_reg <= LENGTHS;
        if (!s_axis_tuser && s_axis_tkeep[0]) counter_reg <= counter_reg + 32'd1;
      end else if (state_reg == LENGTHS) begin
        state_reg   <= TAG;
        counter_reg <= 32'd1;
      end else begin
        state_reg <= IDLE;
      end
    end
  end

  always @(posedge clk) begin : back
    if (block_ready) block_valid_reg <= 1'b0;
    if (m_axis_tready) out_valid_reg <= 1'b0;

    if (take_job) begin
      block_is_key_reg <= job == HASH_KEY;
      block_last_reg <= job == LENGTHS;
      out_last_reg <= job == TAG;
      case (job)
        HASH_KEY: begin
          block_reg <= keystream;
          block_valid_reg <= 1'b1;
        end
        ASSOCIATED: begin
          block_reg <= kept(data, keep);
          block_valid_reg <= keep[0];
          associated_length_reg <= associated_length_reg + count(keep);
        end
        ENCRYPT, DECRYPT: begin
          block_reg <= kept(job == ENCRYPT ? data ^ keystream : data, keep);
          block_valid_reg <= keep[0];
          out_data_reg <= kept(data ^ keystream, keep);
          out_keep_reg <= keep;
          out_valid_reg <= keep[0];
          data_length_reg <= data_length_reg + count(keep);
        end
        LENGTHS: begin
          block_reg <= {bit_length(data_length_reg), bit_length(associated_length_reg)};
          block_valid_reg <= 1'b1;
          associated_length_reg <= 32'd0;
          data_length_reg <= 32'd0;
        end
        default: begin
          out_data_reg  <= hash ^ keystream;
          out_keep_reg  <= 16'hffff;
          out_valid_reg <= 1'b1;
        end
      endcase
    end

    if (rst) begin
      {associated_length_reg, data_length_reg} <= 64'd0;
      block_reg <= 128'd0;
      {block_is_key_reg, block_last_reg, block_valid_reg} <= 3'd0;
      out_data_reg <= 128'd0;
      {out_keep_reg, out_last_reg, out_valid_reg} <= 18'd0;
    end
  end
endmodule

`default_nettype wire
