// AES with one round used over and over. A block comes out as many clocks after it went in as there
// are rounds, and the next may go in on the clock after that.
//
// There is one copy of the round keys, so a new key waits for the block under way to leave, and new
// blocks wait for the key.
`default_nettype none

module aes_loop #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer DECRYPT = 0,     // 1 for the inverse cipher
    parameter integer BLOCK_RAM = 0,   // 1 for S-boxes in block ROM, 0 for logic
    parameter integer USER_BITS = 1    // The width of tuser, which travels with its block
) (
    input  wire                 clk,
    input  wire                 rst,

    input  wire [KEY_BITS-1:0]  key,
    input  wire                 key_valid,
    output wire                 key_ready,

    input  wire [127:0]         s_axis_tdata,
    input  wire [USER_BITS-1:0] s_axis_tuser,
    input  wire                 s_axis_tvalid,
    output wire                 s_axis_tready,

    output reg  [127:0]         m_axis_tdata,
    output wire [USER_BITS-1:0] m_axis_tuser,
    output wire                 m_axis_tvalid,
    input  wire                 m_axis_tready
);
    `include "aes_functions.vh"

    localparam [3:0] ROUNDS = KEY_BITS == 256 ? 4'd14 : 4'd10;

    reg [3:0] round_reg;
    reg running_reg, done_reg;
    reg [USER_BITS-1:0] user_reg;

    wire keyed, unused_finishing;
    wire [127:0] round_key, state;
    reg [127:0] mixed;
    wire busy = running_reg || done_reg;
    wire taking = s_axis_tvalid && s_axis_tready;

    assign s_axis_tready = !busy && keyed && key_ready;
    assign m_axis_tvalid = done_reg;
    assign m_axis_tuser = user_reg;

    aes_key_schedule #(.KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM)) schedule (
        .clk(clk), .rst(rst), .key(key), .key_valid(key_valid), .key_ready(key_ready),
        .in_use(busy), .finishing(unused_finishing), .keyed(keyed),
        .round(round_reg), .round_key(round_key)
    );

    aes_substitute #(.DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM)) substitute (
        .clk(clk), .rst(rst), .enable(taking || running_reg), .state(mixed), .substituted(state)
    );

    always @(posedge clk)
        if (rst) begin
            round_reg <= 4'd0;
            running_reg <= 1'b0;
            done_reg <= 1'b0;
            user_reg <= {USER_BITS{1'b0}};
        end else if (taking) begin
            round_reg <= 4'd1;
            running_reg <= 1'b1;
            user_reg <= s_axis_tuser;
        end else if (running_reg) begin
            round_reg <= round_reg + 4'd1;
            running_reg <= round_reg != ROUNDS - 4'd1;
            done_reg <= round_reg == ROUNDS - 4'd1;
        end else if (done_reg && m_axis_tready) begin
            round_reg <= 4'd0;
            done_reg <= 1'b0;
        end

    // With an `else` in place of the default, Verilator would work out the round when idle too.
    always @* begin
        mixed = s_axis_tdata ^ round_key;
        if (running_reg) begin
            if (DECRYPT != 0) mixed = inv_mix_columns(state ^ round_key);
            else mixed = mix_columns(state) ^ round_key;
        end
    end

    // At any other time, this sum would give away a round key.
    always @* m_axis_tdata = done_reg ? state ^ round_key : 128'd0;
endmodule

`default_nettype wire
