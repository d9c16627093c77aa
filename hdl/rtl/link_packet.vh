// What both directions of the link share. docs/reference/fpga-protocol.md specifies it.

localparam [7:0] SYNC = 8'ha5;
localparam [15:0] MOST_PAYLOAD = 16'd1024;
localparam [1:0] BETWEEN = 2'd0, HEADER = 2'd1, PAYLOAD = 2'd2, CHECK = 2'd3;

// One byte of the CRC-32 of IEEE 802.3.
function [31:0] crc32(input [31:0] so_far, input [7:0] octet);
  integer i;
  begin
    crc32 = so_far ^ {24'd0, octet};
    for (i = 0; i < 8; i = i + 1) crc32 = (crc32 >> 1) ^ (32'hedb88320 & {32{crc32[0]}});
  end
endfunction
