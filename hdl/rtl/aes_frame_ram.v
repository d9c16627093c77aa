// A word for each frame that a mode has under way, read without a clock's delay.
//
// A RAM has no reset, so this spends the FRAMES clocks after one writing zeros, and ignores `write`
// meanwhile. The modes cannot start a frame that soon, as the first key takes longer to expand.
`default_nettype none

module aes_frame_ram #(
    parameter integer WIDTH = 128,  // Bits in a word
    parameter integer FRAMES = 8    // Words: 1, 2, 4, 8 or 16
) (
    input  wire                                         clk,
    input  wire                                         rst,
    input  wire                                         write,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] write_id,
    input  wire [WIDTH-1:0]                             write_data,
    input  wire [(FRAMES > 1 ? $clog2(FRAMES) : 1)-1:0] read_id,
    output wire [WIDTH-1:0]                             read_data
);
    generate
        if (FRAMES == 1) begin : one
            reg [WIDTH-1:0] word_reg;
            wire unused_ids = write_id ^ read_id;

            assign read_data = word_reg;

            always @(posedge clk)
                if (rst) word_reg <= {WIDTH{1'b0}};
                else if (write) word_reg <= write_data;
        end else if (FRAMES == 2 || FRAMES == 4 || FRAMES == 8 || FRAMES == 16) begin : many
            localparam integer ID_BITS = $clog2(FRAMES);

            (* ram_style = "distributed" *) reg [WIDTH-1:0] word_ram [0:FRAMES-1];
            reg [ID_BITS:0] sweep_reg;
            wire sweeping = !sweep_reg[ID_BITS];
            wire [ID_BITS-1:0] address = sweeping ? sweep_reg[ID_BITS-1:0] : write_id;

            assign read_data = word_ram[read_id];

            always @(posedge clk) begin
                if (sweeping || write) word_ram[address] <= sweeping ? {WIDTH{1'b0}} : write_data;
                if (sweeping) sweep_reg <= sweep_reg + 1'b1;
                if (rst) sweep_reg <= {ID_BITS+1{1'b0}};
            end
        end else begin : bad_frames
            FRAMES_must_be_1_2_4_8_or_16 stop ();
        end
    endgenerate
endmodule

`default_nettype wire
