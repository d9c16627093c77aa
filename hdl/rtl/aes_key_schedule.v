// KeyExpansion into a small RAM, a round key every two clocks: one to substitute, one to store.
//
// After a reset it expands a key of zeros, which overwrites the RAM. That does not count as having
// a key, and a real one may cut it short, as that overwrites the RAM too.
`default_nettype none

module aes_key_schedule #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer DECRYPT = 0,     // 1 numbers the round keys backwards, in their order of use
    parameter integer BLOCK_RAM = 0    // 1 for S-boxes in two block ROMs, 0 for logic
) (
    input  wire                clk,
    input  wire                rst,

    input  wire [KEY_BITS-1:0] key,
    input  wire                key_valid,
    output wire                key_ready,

    input  wire                in_use,     // The old round keys are still needed: a new key waits.
    output wire                finishing,  // All are stored, and key_ready rises after this clock.
    output wire                keyed,      // Some key has been expanded since the reset.

    input  wire [3:0]          round,
    output wire [127:0]        round_key   // In stream order, without a clock's delay.
);
    `include "aes_functions.vh"

    localparam [3:0] ROUNDS = KEY_BITS == 256 ? 4'd14 : 4'd10;

    // The latest KEY_BITS of the schedule, earliest word on top.
    reg [KEY_BITS-1:0] window_reg;
    reg [7:0] rcon_reg;
    reg [3:0] index_reg;
    reg storing_reg, expanding_reg, pending_reg, keyed_reg;
    (* ram_style = "distributed" *) reg [127:0] round_key_ram [0:15];

    wire [31:0] sub_word;
    wire stepping = expanding_reg && !in_use;
    wire rotating = KEY_BITS == 128 || !index_reg[0];
    wire [3:0] address = DECRYPT != 0 ? ROUNDS - index_reg : index_reg;

    assign key_ready = !pending_reg;
    assign finishing = pending_reg && !expanding_reg;
    assign keyed = keyed_reg;
    assign round_key = round_key_ram[round];

    function [KEY_BITS-1:0] slide(input [KEY_BITS-1:0] window, input [31:0] temp);
        begin
            slide = window << 128;
            slide[127:96] = window[KEY_BITS-1 -: 32] ^ temp;
            slide[95:64] = window[KEY_BITS-33 -: 32] ^ slide[127:96];
            slide[63:32] = window[KEY_BITS-65 -: 32] ^ slide[95:64];
            slide[31:0] = window[KEY_BITS-97 -: 32] ^ slide[63:32];
        end
    endfunction

    aes_sbox #(.BLOCK_RAM(BLOCK_RAM)) low_sbox (
        .clk(clk), .rst(rst), .enable(expanding_reg),
        .a(window_reg[7:0]), .b(window_reg[15:8]), .substituted(sub_word[15:0])
    );

    aes_sbox #(.BLOCK_RAM(BLOCK_RAM)) high_sbox (
        .clk(clk), .rst(rst), .enable(expanding_reg),
        .a(window_reg[23:16]), .b(window_reg[31:24]), .substituted(sub_word[31:16])
    );

    always @(posedge clk) begin
        if (stepping) begin
            storing_reg <= !storing_reg;
            if (storing_reg) begin
                round_key_ram[address] <= reverse_bytes(window_reg[KEY_BITS-1 -: 128]);
                window_reg <= slide(window_reg, rotating ?
                    {sub_word[23:16] ^ rcon_reg, sub_word[15:0], sub_word[31:24]} : sub_word);
                if (rotating) rcon_reg <= {rcon_reg[6:0], 1'b0} ^ (rcon_reg[7] ? 8'h1b : 8'h00);
                index_reg <= index_reg + 4'd1;
                if (index_reg == ROUNDS) expanding_reg <= 1'b0;
            end
        end

        if (finishing) begin
            pending_reg <= 1'b0;
            keyed_reg <= 1'b1;
        end

        if (rst || (key_valid && key_ready)) begin
            window_reg <= key;
            rcon_reg <= 8'h01;
            index_reg <= 4'd0;
            storing_reg <= 1'b0;
            expanding_reg <= 1'b1;
            pending_reg <= 1'b1;
        end

        if (rst) begin
            window_reg <= {KEY_BITS{1'b0}};
            pending_reg <= 1'b0;
            keyed_reg <= 1'b0;
        end
    end
endmodule

`default_nettype wire
