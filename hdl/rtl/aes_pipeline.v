// AES with a stage for each round: a block a clock, out as many clocks later as there are rounds.
//
// Each stage holds its own round key. A new key is expanded in the background, into the schedule's
// RAM. Then a token moves down the pipeline beside the first block that is to use it (or the gap
// where that block would be), and hands each stage its round key just as the last old block leaves.
//
// The stages move together. A skid register takes the block that a stall would lose, so their
// enable, which reaches thousands of flip-flops, does not depend on m_axis_tready.
`default_nettype none

module aes_pipeline #(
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

    output wire [127:0]         m_axis_tdata,
    output wire [USER_BITS-1:0] m_axis_tuser,
    output wire                 m_axis_tvalid,
    input  wire                 m_axis_tready
);
    localparam integer ROUNDS = KEY_BITS == 256 ? 14 : 10;

    reg [3:0] token_reg;  // The round key to hand over next. Zero while no token is under way.
    reg [127:0] last_key_reg;
    reg [ROUNDS-1:0] valid_reg;
    reg [ROUNDS*USER_BITS-1:0] user_reg;
    reg [USER_BITS+127:0] skid_reg;
    reg stalled_reg;

    wire finishing, keyed;
    wire [127:0] round_key;
    wire [127:0] state [0:ROUNDS];
    wire advance = !stalled_reg;
    wire handing_over = token_reg == 4'd0 ? finishing : advance;
    wire token_at_end = token_reg == ROUNDS[3:0];

    assign state[0] = s_axis_tdata;
    assign s_axis_tready = advance && keyed;
    assign m_axis_tvalid = stalled_reg || valid_reg[ROUNDS-1];
    assign {m_axis_tuser, m_axis_tdata} = stalled_reg ? skid_reg :
        {user_reg[ROUNDS*USER_BITS-1 -: USER_BITS], state[ROUNDS] ^ last_key_reg};

    aes_key_schedule #(.KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM)) schedule (
        .clk(clk), .rst(rst), .key(key), .key_valid(key_valid), .key_ready(key_ready),
        .in_use(token_reg != 4'd0), .finishing(finishing), .keyed(keyed),
        .round(token_reg), .round_key(round_key)
    );

    genvar i;
    generate
        for (i = 0; i < ROUNDS; i = i + 1) begin : stage
            localparam [3:0] NUMBER = i;

            aes_round #(.DECRYPT(DECRYPT), .BLOCK_RAM(BLOCK_RAM), .FIRST(i == 0 ? 1 : 0)) round (
                .clk(clk), .rst(rst),
                .load(handing_over && token_reg == NUMBER), .round_key(round_key),
                .advance(advance), .state(state[i]), .substituted(state[i + 1])
            );
        end
    endgenerate

    always @(posedge clk) begin
        if (handing_over) begin
            token_reg <= token_at_end ? 4'd0 : token_reg + 4'd1;
            if (token_at_end) last_key_reg <= round_key;
        end

        if (advance) begin
            valid_reg <= {valid_reg[ROUNDS-2:0], s_axis_tvalid && keyed};
            user_reg <= {user_reg[(ROUNDS-1)*USER_BITS-1:0], s_axis_tuser};
        end

        skid_reg <= {m_axis_tuser, m_axis_tdata};
        stalled_reg <= m_axis_tvalid && !m_axis_tready;

        if (rst) begin
            token_reg <= 4'd0;
            last_key_reg <= 128'd0;
            valid_reg <= {ROUNDS{1'b0}};
            user_reg <= {ROUNDS*USER_BITS{1'b0}};
            stalled_reg <= 1'b0;
        end
    end
endmodule

`default_nettype wire
