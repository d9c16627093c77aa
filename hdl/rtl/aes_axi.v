// The AES pipeline, with its key written over AXI4-Lite.
//
//   0x00        CONTROL  write  Bit 0: put the key in KEY to use.
//   0x04        STATUS   read   Bit 0: a key is in use. Bit 1: a new one is being expanded.
//   0x08        BUILD    read   Bits 8 to 0: KEY_BITS. Bit 16: DECRYPT.
//   0x20 to 2f  KEY      write  The key's bytes in address order; up to 0x3f for AES-256.
//
// Any other access gets SLVERR and reads as zero, so no key can be read back. Writes honour wstrb.
//
// KEY has no effect until CONTROL is written, and that write is answered once the key is live: a
// block accepted on the first clock of bvalid or later uses the new key, and any before that the
// old one. The stream does not pause for it. If the output is stalled, one change goes through and
// a second waits for the stall to end. Until the first key, no block is accepted.
`default_nettype none

module aes_axi #(
    parameter integer KEY_BITS = 128,  // 128 or 256
    parameter integer DECRYPT = 0,     // 1 for the inverse cipher
    parameter integer BLOCK_RAM = 0    // 1 for S-boxes in block ROM, 0 for logic
) (
    input  wire         clk,
    input  wire         rst,

    input  wire [7:0]   s_axil_awaddr,
    input  wire         s_axil_awvalid,
    output wire         s_axil_awready,
    input  wire [31:0]  s_axil_wdata,
    input  wire [3:0]   s_axil_wstrb,
    input  wire         s_axil_wvalid,
    output wire         s_axil_wready,
    output wire [1:0]   s_axil_bresp,
    output wire         s_axil_bvalid,
    input  wire         s_axil_bready,
    input  wire [7:0]   s_axil_araddr,
    input  wire         s_axil_arvalid,
    output wire         s_axil_arready,
    output wire [31:0]  s_axil_rdata,
    output wire [1:0]   s_axil_rresp,
    output wire         s_axil_rvalid,
    input  wire         s_axil_rready,

    input  wire [127:0] s_axis_tdata,
    input  wire         s_axis_tuser,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,

    output wire [127:0] m_axis_tdata,
    output wire         m_axis_tuser,
    output wire         m_axis_tlast,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
    // Addresses, in words.
    localparam [5:0] CONTROL = 6'd0, STATUS = 6'd1, BUILD = 6'd2, KEY = 6'd8;
    localparam [5:0] KEY_END = KEY_BITS == 256 ? 6'd16 : 6'd12;
    localparam [31:0] BUILD_VALUE = KEY_BITS + (DECRYPT != 0 ? 65536 : 0);
    localparam [1:0] OKAY = 2'b00, SLVERR = 2'b10;

    reg [KEY_BITS-1:0] key_reg;
    reg requested_reg, keyed_reg;
    reg writing_reg, written_reg, rvalid_reg;
    reg [1:0] bresp_reg, rresp_reg;
    reg [31:0] rdata_reg;

    wire key_ready;
    wire [5:0] write_word = s_axil_awaddr[7:2];
    wire [5:0] read_word = s_axil_araddr[7:2];
    wire unused_byte_offsets = ^{s_axil_awaddr[1:0], s_axil_araddr[1:0]};
    // No write is taken until the last is answered, so the core is always ready for this.
    wire key_valid = writing_reg && write_word == CONTROL && s_axil_wstrb[0] && s_axil_wdata[0];
    wire keyed = keyed_reg || (requested_reg && key_ready);
    integer i;

    assign s_axil_awready = writing_reg;
    assign s_axil_wready = writing_reg;
    assign s_axil_bvalid = written_reg && key_ready;
    assign s_axil_bresp = bresp_reg;
    assign s_axil_arready = !rvalid_reg;
    assign s_axil_rvalid = rvalid_reg;
    assign s_axil_rdata = rdata_reg;
    assign s_axil_rresp = rresp_reg;

    aes_core #(.KEY_BITS(KEY_BITS), .DECRYPT(DECRYPT), .UNROLLED(1), .BLOCK_RAM(BLOCK_RAM)) core (
        .clk(clk), .rst(rst), .key(key_reg), .key_valid(key_valid), .key_ready(key_ready),
        .s_axis_tdata(s_axis_tdata), .s_axis_tuser(s_axis_tuser), .s_axis_tlast(s_axis_tlast),
        .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready),
        .m_axis_tdata(m_axis_tdata), .m_axis_tuser(m_axis_tuser), .m_axis_tlast(m_axis_tlast),
        .m_axis_tvalid(m_axis_tvalid), .m_axis_tready(m_axis_tready)
    );

    always @(posedge clk) begin
        // The master holds address and data until both are taken, so neither is stored.
        writing_reg <= s_axil_awvalid && s_axil_wvalid && !writing_reg && !written_reg;
        if (s_axil_bvalid && s_axil_bready) written_reg <= 1'b0;
        if (writing_reg) begin
            written_reg <= 1'b1;
            bresp_reg <= write_word == CONTROL || (write_word >= KEY && write_word < KEY_END) ?
                OKAY : SLVERR;
            for (i = 0; i < KEY_BITS / 8; i = i + 1)
                if (write_word == KEY + i[7:2] && s_axil_wstrb[i % 4])
                    key_reg[KEY_BITS - 1 - 8 * i -: 8] <= s_axil_wdata[8 * (i % 4) +: 8];
        end

        if (key_valid) requested_reg <= 1'b1;
        keyed_reg <= keyed;

        if (s_axil_rready) rvalid_reg <= 1'b0;
        if (s_axil_arvalid && s_axil_arready) begin
            rvalid_reg <= 1'b1;
            rresp_reg <= read_word == STATUS || read_word == BUILD ? OKAY : SLVERR;
            case (read_word)
                STATUS: rdata_reg <= {30'd0, !key_ready, keyed};
                BUILD: rdata_reg <= BUILD_VALUE;
                default: rdata_reg <= 32'd0;
            endcase
        end

        if (rst) begin
            key_reg <= {KEY_BITS{1'b0}};
            requested_reg <= 1'b0;
            keyed_reg <= 1'b0;
            writing_reg <= 1'b0;
            written_reg <= 1'b0;
            rvalid_reg <= 1'b0;
            bresp_reg <= OKAY;
            rresp_reg <= OKAY;
            rdata_reg <= 32'd0;
        end
    end
endmodule

`default_nettype wire
