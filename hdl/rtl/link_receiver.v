// Cuts the bytes from the host into packets. The payload passes on at once, and the verdict
// on it follows: `ended` for one clock, with `intact`.
`default_nettype none

module link_receiver (
    input  wire        clk,
    input  wire        rst,
    input  wire [ 7:0] data,
    input  wire        valid,
    output wire        payload_valid,
    output wire [ 7:0] kind,
    output wire [ 7:0] number,
    output wire [15:0] argument,
    output wire        ended,
    output wire        intact
);
  `include "link_packet.vh"
  localparam [31:0] RESIDUE = 32'hdebb20e3;  // What any bytes and their own CRC leave.

  reg [1:0] part_reg;
  reg [15:0] left_reg;
  reg [39:0] header_reg;  // All but the length's low byte.
  reg [31:0] crc_reg;
  reg ended_reg, too_long_reg;

  wire [15:0] length = {header_reg[7:0], data};
  wire part_ends = left_reg == 16'd1;

  assign payload_valid = valid && part_reg == PAYLOAD;
  assign {kind, number, argument} = header_reg[39:8];
  assign ended = ended_reg;
  assign intact = crc_reg == RESIDUE && !too_long_reg;

  always @(posedge clk) begin
    ended_reg <= 1'b0;
    if (valid) begin
      crc_reg  <= crc32(crc_reg, data);
      left_reg <= left_reg - 16'd1;
      case (part_reg)
        BETWEEN: begin
          crc_reg  <= 32'hffffffff;
          left_reg <= 16'd6;
          if (data == SYNC) part_reg <= HEADER;
        end
        HEADER:
        if (!part_ends) header_reg <= {header_reg[31:0], data};
        else begin
          too_long_reg <= length > MOST_PAYLOAD;
          ended_reg <= length > MOST_PAYLOAD;
          part_reg <= length > MOST_PAYLOAD ? BETWEEN : length == 16'd0 ? CHECK : PAYLOAD;
          left_reg <= length == 16'd0 ? 16'd4 : length;
        end
        PAYLOAD:
        if (part_ends) begin
          part_reg <= CHECK;
          left_reg <= 16'd4;
        end
        CHECK:
        if (part_ends) begin
          part_reg  <= BETWEEN;
          ended_reg <= 1'b1;
        end
      endcase
    end
    if (rst) begin
      part_reg <= BETWEEN;
      header_reg <= 40'd0;
      crc_reg <= 32'd0;
      ended_reg <= 1'b0;
    end
  end
endmodule

`default_nettype wire
