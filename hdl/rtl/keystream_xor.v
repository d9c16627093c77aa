// The stream side of a stream cipher: opens a frame, XORs each beat with a beat of keystream, and
// closes the frame at tlast. `in_frame` is low for at least one clock between frames, which is
// when the generator must drop whatever it has made ahead.

`default_nettype none

module keystream_xor #(
    // The width of a beat.
    parameter integer BYTES = 16
) (
    input  wire               clk,
    input  wire               rst,

    input  wire               start,
    output wire               in_frame,

    // The first byte is in the low bits, as on the streams.
    input  wire [8*BYTES-1:0] keystream,
    input  wire               keystream_valid,
    output wire               keystream_taken,

    input  wire [8*BYTES-1:0] s_axis_tdata,
    input  wire [BYTES-1:0]   s_axis_tkeep,
    input  wire               s_axis_tlast,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,

    output wire [8*BYTES-1:0] m_axis_tdata,
    output wire [BYTES-1:0]   m_axis_tkeep,
    output wire               m_axis_tlast,
    output wire               m_axis_tvalid,
    input  wire               m_axis_tready
);
    function [8*BYTES-1:0] kept(input [8*BYTES-1:0] data, input [BYTES-1:0] keep);
        integer i;
        for (i = 0; i < BYTES; i = i + 1) kept[8*i +: 8] = keep[i] ? data[8*i +: 8] : 8'd0;
    endfunction

    reg               in_frame_reg;
    reg [8*BYTES-1:0] data_reg;
    reg [BYTES-1:0]   keep_reg;
    reg               last_reg;
    reg               valid_reg;

    assign in_frame = in_frame_reg;
    assign s_axis_tready = in_frame_reg && keystream_valid && (!valid_reg || m_axis_tready);
    assign keystream_taken = s_axis_tvalid && s_axis_tready;
    assign m_axis_tdata = data_reg;
    assign m_axis_tkeep = keep_reg;
    assign m_axis_tlast = last_reg;
    assign m_axis_tvalid = valid_reg;

    always @(posedge clk) begin
        if (rst) begin
            in_frame_reg <= 1'b0;
            data_reg <= 0;
            keep_reg <= 0;
            last_reg <= 1'b0;
            valid_reg <= 1'b0;
        end else if (keystream_taken) begin
            in_frame_reg <= !s_axis_tlast;
            data_reg <= kept(s_axis_tdata ^ keystream, s_axis_tkeep);
            keep_reg <= s_axis_tkeep;
            last_reg <= s_axis_tlast;
            valid_reg <= 1'b1;
        end else begin
            if (start) in_frame_reg <= 1'b1;
            if (m_axis_tready) valid_reg <= 1'b0;
        end
    end
endmodule

`default_nettype wire
