// Sends one packet for each handshake on `start`, numbering them from 0 after a reset. All of the
// payload must be there by the time that it is due.
`default_nettype none

module link_sender (
    input  wire        clk,
    input  wire        rst,
    input  wire [ 7:0] kind,
    input  wire [15:0] argument,
    input  wire [15:0] available,      // As much of it as fits makes the payload.
    input  wire        start_valid,
    output wire        start_ready,
    input  wire [ 7:0] payload,
    output wire        payload_ready,
    output wire [ 7:0] data,
    output wire        valid,
    input  wire        ready
);
  `include "link_packet.vh"

  reg [1:0] part_reg;
  reg [15:0] left_reg, length_reg;
  reg [55:0] header_reg;
  reg [31:0] crc_reg;
  reg [7:0] number_reg;

  wire [15:0] length = available > MOST_PAYLOAD ? MOST_PAYLOAD : available;

  assign start_ready = part_reg == BETWEEN;
  assign payload_ready = ready && part_reg == PAYLOAD;
  assign data = part_reg == HEADER ? header_reg[55:48] : part_reg == PAYLOAD ? payload : ~crc_reg[7:0];
  assign valid = part_reg != BETWEEN;

  always @(posedge clk) begin
    if (start_valid && start_ready) begin
      header_reg <= {SYNC, kind, number_reg, argument, length};
      length_reg <= length;
      number_reg <= number_reg + 8'd1;
      part_reg <= HEADER;
      left_reg <= 16'd7;
    end else if (valid && ready) begin
      header_reg <= header_reg << 8;
      if (part_reg == CHECK) crc_reg <= crc_reg >> 8;
      else if (part_reg == HEADER && left_reg == 16'd7) crc_reg <= 32'hffffffff;
      else crc_reg <= crc32(crc_reg, data);

      if (left_reg != 16'd1) left_reg <= left_reg - 16'd1;
      else if (part_reg == CHECK) part_reg <= BETWEEN;
      else if (part_reg == HEADER && length_reg != 16'd0) begin
        part_reg <= PAYLOAD;
        left_reg <= length_reg;
      end else begin
        part_reg <= CHECK;
        left_reg <= 16'd4;
      end
    end
    if (rst) begin
      part_reg <= BETWEEN;
      crc_reg <= 32'd0;
      number_reg <= 8'd0;
    end
  end
endmodule

`default_nettype wire
