// A build's cores behind one set of ports. One wish at a time goes to the core that `unit` names,
// and it and its fields hold until `done`. Registers stand in both directions of the handshake, as
// the cores lie far apart on the chip.
//
// Keys and nonces that are shorter than their ports lie at the top.
//
// Every core is the looped one: a single round is already far faster than the line.
`default_nettype none

module cipher_bank #(
    parameter SUITES = 1  // Bit n - 1 builds suite number n in.
) (
    input  wire         clk,
    input  wire         rst,
    input  wire [  3:0] unit,
    input  wire         load_wanted,    // Take the key.
    input  wire         start_wanted,   // Begin a frame.
    input  wire         put_wanted,     // Take a block.
    input  wire         get_wanted,     // Give the next block, or the tag.
    output wire         done,
    input  wire [255:0] key,
    input  wire         decrypt,
    input  wire [127:0] nonce,
    input  wire [ 15:0] aad_length,
    input  wire [ 23:0] length,
    input  wire [127:0] block,
    input  wire [ 15:0] keep,
    input  wire         associated,
    input  wire         last,
    output wire [127:0] got,            // While `done`.
    output wire         test_running,
    output wire         test_ended,
    output wire         test_passed
);
  `include "job_units.vh"
  // A core's place is its unit's number, but CBC decrypts in places of its own.
  localparam [3:0] GCM_128 = 4'd2, CHACHA = 4'd4, DES3 = 4'd7, SEAL = 4'd8;
  localparam [3:0] UNCBC_128 = 4'd10, UNCBC_256 = 4'd11;
  localparam NEEDS_GMAC = SUITES[7:4] != 4'd0;
  localparam [15:0] BUILT = {4'd0, SUITES[5:4], 1'b1, SUITES[7:1], SUITES[0] || NEEDS_GMAC, 1'b0};

  wire is_cbc = unit == CBC_128 || unit == CBC_256;
  wire [3:0] place = is_cbc && decrypt ? unit + (UNCBC_128 - CBC_128) : unit;
  wire [15:0] key_readies, start_readies, in_readies, out_valids;
  wire [127:0] outputs[0:15];
  wire unused_in_some_builds = ^{aad_length, length, nonce[31:0]};

  reg [15:0] load_reg, start_reg, put_reg, get_reg;  // A bit for each place.
  reg [3:0] place_reg;
  reg busy_reg, done_reg;
  reg [127:0] got_reg;

  assign done = done_reg;
  assign got  = got_reg;

  always @(posedge clk) begin
    if (busy_reg) begin
      load_reg <= load_reg & ~key_readies;
      start_reg <= start_reg & ~start_readies;
      put_reg <= put_reg & ~in_readies;
      get_reg <= get_reg & ~out_valids;
      done_reg <= |{load_reg & key_readies, start_reg & start_readies, put_reg & in_readies,
                    get_reg & out_valids};
      busy_reg <= !done_reg;
      if (get_wanted) got_reg <= outputs[place_reg];
    end else if (load_wanted || start_wanted || put_wanted || get_wanted) begin
      load_reg <= {15'd0, load_wanted} << place;
      start_reg <= {15'd0, start_wanted} << place;
      put_reg <= {15'd0, put_wanted} << place;
      get_reg <= {15'd0, get_wanted} << place;
      place_reg <= place;
      busy_reg <= 1'b1;
    end
    if (rst) begin
      {load_reg, start_reg, put_reg, get_reg} <= 64'd0;
      {place_reg, busy_reg, done_reg} <= 6'd0;
      got_reg <= 128'd0;
    end
  end

  genvar i;
  generate
    for (i = 0; i < 16; i = i + 1) begin : places
      localparam [3:0] HERE = i;
      localparam KEY_BITS = HERE == GCM_256 || HERE == CBC_256 || HERE == UNCBC_256 ? 256 : 128;

      wire load = load_reg[i];
      wire start = start_reg[i];
      wire put = put_reg[i];
      wire get = get_reg[i];

      if (!BUILT[i]) begin : empty
        wire unused_handshakes = ^{load, start, put, get};
        assign {key_readies[i], start_readies[i], in_readies[i], out_valids[i]} = 4'd0;
        assign outputs[i] = 128'd0;

      end else if (HERE == GCM_256 || HERE == GCM_128) begin : gcm
        wire [16:0] unused;
        aes_gcm #(.KEY_BITS(KEY_BITS), .UNROLLED(0), .BLOCK_RAM(1)) core (
            .clk(clk), .rst(rst),
            .key(key[255-:KEY_BITS]), .key_valid(load), .key_ready(key_readies[i]),
            .nonce(nonce[127:32]), .decrypt(decrypt),
            .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tkeep(keep), .s_axis_tuser(associated),
            .s_axis_tlast(last), .s_axis_tvalid(put), .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tkeep(unused[15:0]), .m_axis_tlast(unused[16]),
            .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );

      end else if (HERE == CCM_128) begin : ccm
        wire [17:0] unused;
        aes_ccm #(.KEY_BITS(128), .UNROLLED(0), .BLOCK_RAM(1), .FRAMES(1)) core (
            .clk(clk), .rst(rst),
            .key(key[255:128]), .key_valid(load), .key_ready(key_readies[i]),
            .nonce(nonce[127:32]), .decrypt(decrypt), .aad_length(aad_length), .length(length),
            .start_id(1'b0), .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tkeep(keep), .s_axis_tuser(associated),
            .s_axis_tid(1'b0), .s_axis_tlast(last), .s_axis_tvalid(put),
            .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tkeep(unused[15:0]), .m_axis_tlast(unused[16]),
            .m_axis_tid(unused[17]), .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );

      end else if (HERE == CHACHA) begin : chacha
        wire [16:0] unused;
        chacha20 core (
            .clk(clk), .rst(rst), .key(key), .key_valid(load), .key_ready(key_readies[i]),
            .nonce(nonce[127:32]), .counter(nonce[31:0]),
            .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tkeep(keep),
            .s_axis_tlast(last), .s_axis_tvalid(put), .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tkeep(unused[15:0]), .m_axis_tlast(unused[16]),
            .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );

      end else if (HERE == DES3) begin : des3
        des3_wide core (
            .clk(clk), .rst(rst), .key(key[255:64]), .key_valid(load), .key_ready(key_readies[i]),
            .counter(nonce[127:64]), .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tkeep(keep),
            .s_axis_tlast(last), .s_axis_tvalid(put), .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );

      end else if (HERE == SEAL) begin : seal3
        wire [16:0] unused;
        seal #(.ENGINES(1)) core (
            .clk(clk), .rst(rst), .key(key[255:96]), .key_valid(load), .key_ready(key_readies[i]),
            .index(nonce[127:96]), .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tkeep(keep),
            .s_axis_tlast(last), .s_axis_tvalid(put), .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tkeep(unused[15:0]), .m_axis_tlast(unused[16]),
            .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );

      end else if (HERE == SELF_TEST) begin : test
        // To the engine it is a cipher that takes an empty frame. The report is its tag.
        wire unused_put = put;
        assign in_readies[i] = 1'b1;
        assign test_ended = out_valids[i];
        self_test core (
            .clk(clk), .rst(rst), .key(key[255:128]), .key_valid(load), .key_ready(key_readies[i]),
            .seed(key[127:0]), .blocks(nonce[127:96]), .error_every(nonce[95:64]),
            .start_valid(start), .start_ready(start_readies[i]),
            .report(outputs[i]), .report_valid(out_valids[i]), .report_ready(get),
            .running(test_running), .passed(test_passed)
        );

      end else begin : cbc
        wire [1:0] unused;
        aes_cbc #(
            .KEY_BITS(KEY_BITS), .DECRYPT(HERE >= UNCBC_128 ? 1 : 0), .UNROLLED(0), .BLOCK_RAM(1),
            .FRAMES(1)
        ) core (
            .clk(clk), .rst(rst),
            .key(key[255-:KEY_BITS]), .key_valid(load), .key_ready(key_readies[i]),
            .iv(nonce), .start_id(1'b0), .start_valid(start), .start_ready(start_readies[i]),
            .s_axis_tdata(block), .s_axis_tid(1'b0), .s_axis_tlast(last),
            .s_axis_tvalid(put), .s_axis_tready(in_readies[i]),
            .m_axis_tdata(outputs[i]), .m_axis_tid(unused[0]), .m_axis_tlast(unused[1]),
            .m_axis_tvalid(out_valids[i]), .m_axis_tready(get)
        );
      end
    end
  endgenerate
endmodule

`default_nettype wire
