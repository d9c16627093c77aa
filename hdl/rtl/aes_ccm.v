// AES in CCM mode (SP 800-38C) with a 12-byte nonce and a 16-byte tag, on frames that tid tells
// apart.
//
// A frame is its associated data (tuser high, no output), then its text, with tlast on the last
// beat of either; an empty frame is one beat with no tkeep. The beats must add up to aad_length and
// length, or the tag is not CCM's. Out come the text and then the computed tag, with tlast, in both
// directions. When decrypting, the caller compares tags before trusting the text.
//
// Each frame keeps its CBC-MAC so far, and the keystream for its next beat, made in advance so that
// the plaintext is known at once in both directions. A beat sends two blocks into the one cipher:
// the MAC's, and on the next clock the counter's. After the last beat the counter is 0, whose
// keystream hides the tag. The frame then waits for both, 13 or 17 clocks in all, and beats of
// other frames fill the pipeline in between. They are best sent in turn.
//
// The MAC takes the associated data behind two bytes of length, so each such beat leaves two bytes
// over for the next block. If no more associated data follows, they are flushed as a block alone.
//
// A key is taken only while no frame is open, and ahead of a start that is offered with it.
`default_nettype none

module aes_ccm #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer UNROLLED = 1,    // 1 for the pipelined cipher, 0 for the small looped one
    parameter integer BLOCK_RAM = 0,   // 1 for S-boxes in block ROM, 0 for logic
    parameter integer FRAMES = 8       // Frames open at once: 2, 4, 8, 16, or 1, which ignores ids
) (
    input  wire                                         clk,
    input  wire                                         rst,

    input  wire [KEY_BITS-1:0]                          key,  // First byte on top, as in nonce.
    input  wire                                         key_valid,
    output wire                                         key_ready,

    input  wire [95:0]                                  nonce,
    input  wire                                         decrypt,
    input  wire [15:0]                                  aad_length,  // In bytes, below 0xff00.
    input  wire [23:0]                                  length,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] start_id,
    input  wire                                         start_valid,
    output wire                                         start_ready,

    input  wire [127:0]                                 s_axis_tdata,
    input  wire [15:0]                                  s_axis_tkeep,
    input  wire                                         s_axis_tuser,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] s_axis_tid,
    input  wire                                         s_axis_tlast,
    input  wire                                         s_axis_tvalid,
    output wire                                         s_axis_tready,

    output wire [127:0]                                 m_axis_tdata,
    output wire [15:0]                                  m_axis_tkeep,
    output wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] m_axis_tid,
    output wire                                         m_axis_tlast,
    output wire                                         m_axis_tvalid,
    input  wire                                         m_axis_tready
);
    `include "aes_functions.vh"

    localparam integer ID_BITS = FRAMES > 1 ? $clog2(FRAMES) : 1;
    // The flag bytes' fields: (tag bytes - 2) / 2, and the length field's bytes - 1.
    localparam [2:0] TAG_CODE = 3'd7, LENGTH_CODE = 3'd2;

    // A bit for each frame.
    reg [FRAMES-1:0] open_reg;      // Started, and the tag not yet made.
    reg [FRAMES-1:0] closing_reg;   // The last beat has been taken.
    reg [FRAMES-1:0] carrying_reg;  // Two bytes are left over.
    reg [FRAMES-1:0] mac_busy_reg, keystream_busy_reg;

    reg keyed_reg;
    reg counting_reg;  // The frame block_id_reg is owed its counter block.

    reg [127:0] block_reg;
    reg [ID_BITS-1:0] block_id_reg;
    reg block_is_counter_reg, block_valid_reg;

    reg [127:0] out_data_reg;
    reg [15:0] out_keep_reg;
    reg [ID_BITS-1:0] out_id_reg;
    reg out_last_reg, out_valid_reg;

    wire core_key_ready, core_ready;
    wire [127:0] result;
    wire [ID_BITS-1:0] result_id;
    wire result_is_counter, result_valid;

    // What is stored for the frame `id`.
    wire [95:0] frame_nonce;
    wire frame_decrypt;
    wire [20:0] counter;
    wire [15:0] carry;
    wire [127:0] mac, keystream;

    // One step a clock, for one frame: a counter block that is owed, else the end of a frame, else
    // a start, else the beat on offer.
    wire [FRAMES-1:0] waiting = mac_busy_reg | keystream_busy_reg;
    wire [FRAMES-1:0] due = closing_reg & ~waiting;
    wire [ID_BITS-1:0] new_id = FRAMES > 1 ? start_id : {ID_BITS{1'b0}};
    wire [ID_BITS-1:0] in_id = FRAMES > 1 ? s_axis_tid : {ID_BITS{1'b0}};
    wire room = !block_valid_reg || core_ready;
    wire counting = room && counting_reg;
    wire ending = room && !counting_reg && due != {FRAMES{1'b0}};
    wire free = room && !counting_reg && due == {FRAMES{1'b0}};
    wire starting = start_valid && start_ready;
    wire admitted = free && !(FRAMES > 1 && starting) && !out_valid_reg &&
        open_reg[in_id] && !closing_reg[in_id] && !waiting[in_id];
    wire text_meets_carry = s_axis_tvalid && !s_axis_tuser && carrying_reg[in_id];
    wire [ID_BITS-1:0] id = FRAMES == 1 ? {ID_BITS{1'b0}} :
        counting ? block_id_reg : ending ? lowest(due) : starting ? new_id : in_id;
    wire flushing = (ending && carrying_reg[id]) || (admitted && text_meets_carry);
    wire tagging = ending && !carrying_reg[id] && !out_valid_reg;
    wire taking = s_axis_tvalid && s_axis_tready;
    wire taking_aad = taking && s_axis_tkeep[0] && s_axis_tuser;
    wire taking_text = taking && s_axis_tkeep[0] && !s_axis_tuser;
    wire [20:0] counter_next = starting || closing_reg[id] ? 21'd0 : counter + 21'd1;
    wire [15:0] carry_next = starting ? {aad_length[7:0], aad_length[15:8]} :
        s_axis_tdata[127:112] & {{8{s_axis_tkeep[15]}}, {8{s_axis_tkeep[14]}}};

    assign key_ready = core_key_ready && open_reg == {FRAMES{1'b0}};
    assign start_ready = free && keyed_reg && core_key_ready && !key_valid && !open_reg[new_id];
    assign s_axis_tready = admitted && !text_meets_carry;
    assign m_axis_tdata = out_data_reg;
    assign m_axis_tkeep = out_keep_reg;
    assign m_axis_tid = out_id_reg;
    assign m_axis_tlast = out_last_reg;
    assign m_axis_tvalid = out_valid_reg;

    function [ID_BITS-1:0] lowest(input [FRAMES-1:0] frames);
        integer n;
        begin
            lowest = {ID_BITS{1'b0}};
            for (n = FRAMES - 1; n >= 0; n = n - 1) if (frames[n]) lowest = n[ID_BITS-1:0];
        end
    endfunction

    function [127:0] kept(input [127:0] bytes, input [15:0] keep);
        integer n;
        for (n = 0; n < 16; n = n + 1) kept[8 * n +: 8] = keep[n] ? bytes[8 * n +: 8] : 8'd0;
    endfunction

    aes_frame_ram #(.WIDTH(97), .FRAMES(FRAMES)) settings (
        .clk(clk), .rst(rst), .write(starting), .write_id(id), .write_data({decrypt, nonce}),
        .read_id(id), .read_data({frame_decrypt, frame_nonce})
    );

    aes_frame_ram #(.WIDTH(21), .FRAMES(FRAMES)) counters (
        .clk(clk), .rst(rst), .write(starting || counting), .write_id(id),
        .write_data(counter_next), .read_id(id), .read_data(counter)
    );

    aes_frame_ram #(.WIDTH(16), .FRAMES(FRAMES)) leftovers (
        .clk(clk), .rst(rst), .write(starting || taking_aad), .write_id(id),
        .write_data(carry_next), .read_id(id), .read_data(carry)
    );

    aes_frame_ram #(.WIDTH(128), .FRAMES(FRAMES)) macs (
        .clk(clk), .rst(rst), .write(result_valid && !result_is_counter), .write_id(result_id),
        .write_data(result), .read_id(id), .read_data(mac)
    );

    aes_frame_ram #(.WIDTH(128), .FRAMES(FRAMES)) keystreams (
        .clk(clk), .rst(rst), .write(result_valid && result_is_counter), .write_id(result_id),
        .write_data(result), .read_id(id), .read_data(keystream)
    );

    aes_core #(
        .KEY_BITS(KEY_BITS), .DECRYPT(0), .UNROLLED(UNROLLED), .BLOCK_RAM(BLOCK_RAM),
        .USER_BITS(ID_BITS)
    ) core (
        .clk(clk), .rst(rst),
        .key(key), .key_valid(key_valid && key_ready), .key_ready(core_key_ready),
        .s_axis_tdata(block_reg), .s_axis_tuser(block_id_reg), .s_axis_tlast(block_is_counter_reg),
        .s_axis_tvalid(block_valid_reg), .s_axis_tready(core_ready),
        .m_axis_tdata(result), .m_axis_tuser(result_id), .m_axis_tlast(result_is_counter),
        .m_axis_tvalid(result_valid), .m_axis_tready(1'b1)
    );

    always @(posedge clk) begin
        if (key_valid && key_ready) keyed_reg <= 1'b1;
        if (core_ready) block_valid_reg <= 1'b0;
        if (m_axis_tready) out_valid_reg <= 1'b0;

        if (result_valid) begin
            if (result_is_counter) keystream_busy_reg[result_id] <= 1'b0;
            else mac_busy_reg[result_id] <= 1'b0;
        end

        if (counting || starting || flushing || taking) begin
            if (counting)
                block_reg <= reverse_bytes({5'd0, LENGTH_CODE, frame_nonce, 3'd0, counter_next});
            else if (starting)
                block_reg <= reverse_bytes(
                    {1'b0, aad_length != 16'd0, TAG_CODE, LENGTH_CODE, nonce, length});
            else if (flushing || s_axis_tuser)
                block_reg <= mac ^ kept({s_axis_tdata[111:0], carry},
                                        {flushing ? 14'd0 : s_axis_tkeep[13:0], 2'b11});
            else
                block_reg <= mac ^ kept(frame_decrypt ? s_axis_tdata ^ keystream : s_axis_tdata,
                                        s_axis_tkeep);
            block_id_reg <= id;
            block_is_counter_reg <= counting;
            block_valid_reg <= !taking || s_axis_tkeep[0];
            counting_reg <= 1'b0;
        end

        if (starting || flushing || taking_aad || taking_text) mac_busy_reg[id] <= 1'b1;
        if (starting || taking_text || (taking && s_axis_tlast)) begin
            keystream_busy_reg[id] <= 1'b1;
            counting_reg <= 1'b1;
        end

        if (starting) begin
            open_reg[id] <= 1'b1;
            carrying_reg[id] <= aad_length != 16'd0;
        end
        if (taking_aad) carrying_reg[id] <= s_axis_tkeep[14];
        if (flushing) carrying_reg[id] <= 1'b0;
        if (taking) closing_reg[id] <= s_axis_tlast;
        if (tagging) begin
            open_reg[id] <= 1'b0;
            closing_reg[id] <= 1'b0;
        end

        if (tagging || taking_text) begin
            out_data_reg <= tagging ? mac ^ keystream :
                kept(s_axis_tdata ^ keystream, s_axis_tkeep);
            out_keep_reg <= tagging ? 16'hffff : s_axis_tkeep;
            out_id_reg <= id;
            out_last_reg <= tagging;
            out_valid_reg <= 1'b1;
        end

        if (rst) begin
            open_reg <= {FRAMES{1'b0}};
            closing_reg <= {FRAMES{1'b0}};
            carrying_reg <= {FRAMES{1'b0}};
            mac_busy_reg <= {FRAMES{1'b0}};
            keystream_busy_reg <= {FRAMES{1'b0}};
            keyed_reg <= 1'b0;
            counting_reg <= 1'b0;
            block_reg <= 128'd0;
            block_id_reg <= {ID_BITS{1'b0}};
            block_is_counter_reg <= 1'b0;
            block_valid_reg <= 1'b0;
            out_data_reg <= 128'd0;
            out_keep_reg <= 16'd0;
            out_id_reg <= {ID_BITS{1'b0}};
            out_last_reg <= 1'b0;
            out_valid_reg <= 1'b0;
        end
    end
endmodule

`default_nettype wire
