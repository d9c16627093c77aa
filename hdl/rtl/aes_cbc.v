// AES in CBC mode (SP 800-38A), on frames of whole blocks that tid tells apart.
//
// Encryption needs a frame's last output for its next input, so one frame moves a block in 11 or 15
// clocks. Beats of other frames fill the pipeline in between, best sent in turn: a beat that comes
// early holds up those behind it. Decryption has no such wait, and takes any order at full rate.
//
// A key is taken only while no frame is open, and ahead of a start that is offered with it.
`default_nettype none

module aes_cbc #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer DECRYPT = 0,     // 1 to decrypt
    parameter integer UNROLLED = 1,    // 1 for the pipelined cipher, 0 for the small looped one
    parameter integer BLOCK_RAM = 0,   // 1 for S-boxes in block ROM, 0 for logic
    parameter integer FRAMES = 8       // Frames open at once: 2, 4, 8, 16, or 1, which ignores ids
) (
    input  wire                                         clk,
    input  wire                                         rst,

    input  wire [KEY_BITS-1:0]                          key,  // First byte on top, as in iv.
    input  wire                                         key_valid,
    output wire                                         key_ready,

    input  wire [127:0]                                 iv,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] start_id,
    input  wire                                         start_valid,
    output wire                                         start_ready,

    input  wire [127:0]                                 s_axis_tdata,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] s_axis_tid,
    input  wire                                         s_axis_tlast,
    input  wire                                         s_axis_tvalid,
    output wire                                         s_axis_tready,

    output wire [127:0]                                 m_axis_tdata,
    output wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] m_axis_tid,
    output wire                                         m_axis_tlast,
    output wire                                         m_axis_tvalid,
    input  wire                                         m_axis_tready
);
    `include "aes_functions.vh"

    localparam integer ID_BITS = FRAMES > 1 ? $clog2(FRAMES) : 1;
    // When decrypting, the ciphertext before a block travels through the cipher beside it.
    localparam integer USER_BITS = ID_BITS + (DECRYPT != 0 ? 128 : 0);

    reg keyed_reg;
    reg [FRAMES-1:0] open_reg;  // Started, and the last beat not yet taken.
    reg [FRAMES-1:0] busy_reg;  // Waiting for a ciphertext to chain on.

    wire core_key_ready, core_ready;
    wire [127:0] chain, core_in, core_out;
    wire [USER_BITS-1:0] user_in, user_out;

    wire [ID_BITS-1:0] new_id = FRAMES > 1 ? start_id : {ID_BITS{1'b0}};
    wire [ID_BITS-1:0] in_id = FRAMES > 1 ? s_axis_tid : {ID_BITS{1'b0}};
    wire starting = start_valid && start_ready;
    wire taking = s_axis_tvalid && s_axis_tready;
    // The chain has one write port. An IV yields to an output, which cannot be withdrawn, and goes
    // ahead of an input.
    wire returning = DECRYPT == 0 && m_axis_tvalid && m_axis_tready;
    wire admitted = open_reg[in_id] && !busy_reg[in_id] &&
        !(DECRYPT != 0 && FRAMES > 1 && starting);
    wire chaining = DECRYPT != 0 ? taking : returning;
    reg [127:0] chain_next;

    assign key_ready = core_key_ready && open_reg == {FRAMES{1'b0}};
    assign start_ready = keyed_reg && core_key_ready && !key_valid &&
        !open_reg[new_id] && !busy_reg[new_id] && !(FRAMES > 1 && returning);
    assign s_axis_tready = admitted && core_ready;
    assign m_axis_tid = user_out[ID_BITS-1:0];

    generate
        if (DECRYPT != 0) begin : decrypting
            assign core_in = s_axis_tdata;
            assign user_in = {chain, in_id};
            assign m_axis_tdata = core_out ^ user_out[ID_BITS +: 128];
        end else begin : encrypting
            assign core_in = s_axis_tdata ^ chain;
            assign user_in = in_id;
            assign m_axis_tdata = core_out;
        end
    endgenerate

    aes_frame_ram #(.WIDTH(128), .FRAMES(FRAMES)) chains (
        .clk(clk), .rst(rst), .write(starting || chaining),
        .write_id(starting ? new_id : DECRYPT != 0 ? in_id : m_axis_tid), .write_data(chain_next),
        .read_id(in_id), .read_data(chain)
    );

    aes_core #(
        .KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .UNROLLED(UNROLLED), .BLOCK_RAM(BLOCK_RAM),
        .USER_BITS(USER_BITS)
    ) core (
        .clk(clk), .rst(rst),
        .key(key), .key_valid(key_valid && key_ready), .key_ready(core_key_ready),
        .s_axis_tdata(core_in), .s_axis_tuser(user_in), .s_axis_tlast(s_axis_tlast),
        .s_axis_tvalid(s_axis_tvalid && admitted), .s_axis_tready(core_ready),
        .m_axis_tdata(core_out), .m_axis_tuser(user_out), .m_axis_tlast(m_axis_tlast),
        .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
    );

    always @(posedge clk) begin
        if (key_valid && key_ready) keyed_reg <= 1'b1;
        if (starting) open_reg[new_id] <= 1'b1;
        if (taking) begin
            open_reg[in_id] <= !s_axis_tlast;
            busy_reg[in_id] <= DECRYPT == 0;
        end
        if (returning) busy_reg[m_axis_tid] <= 1'b0;

        if (rst) begin
            keyed_reg <= 1'b0;
            open_reg <= {FRAMES{1'b0}};
            busy_reg <= {FRAMES{1'b0}};
        end
    end

    always @* begin
        chain_next = DECRYPT != 0 ? s_axis_tdata : core_out;
        if (starting) chain_next = reverse_bytes(iv);
    end
endmodule

`default_nettype wire
