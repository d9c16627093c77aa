// Makes SEAL's tables from a key, as a series of writes that every engine copies: T at 0 to 511,
// S at 512 to 767 and R at 768 to 783. The tables are as secret as the key, so a reset is followed
// by a sweep that writes zeros over them.

`default_nettype none

module seal_tables (
    input  wire         clk,
    input  wire         rst,

    // `load` may be raised only while `idle` is high.
    input  wire [159:0] key,
    input  wire         load,
    output wire         idle,
    output wire         filled,

    output wire         write,
    output wire [9:0]   address,
    output wire [31:0]  data
);
    localparam [1:0] SWEEP = 2'd0, EMPTY = 2'd1, FILL = 2'd2, FILLED = 2'd3;
    localparam [9:0] LAST_ADDRESS = 10'd783;

    // Gamma(i) is word i mod 5 of compression number i / 5. T starts at Gamma(0), S at
    // Gamma(0x1000) and R at Gamma(0x2000), which leaves three runs of compressions, 159 in all.
    localparam [10:0] T_LAST = 11'd102;
    localparam [10:0] S_FIRST = 11'd819, S_LAST = 11'd870;
    localparam [10:0] R_FIRST = 11'd1638, R_LAST = 11'd1641;

    // Whether a table holds this word of this compression, and at which address.
    function [10:0] place(input [10:0] compression, input [2:0] number);
        reg [13:0] i;
        begin
            i = {1'b0, compression, 2'b00} + {3'd0, compression} + {11'd0, number};
            if (i[13]) place = {i[11:4] == 0, 6'b110000, i[3:0]};
            else if (i[12]) place = {i[11:8] == 0, 2'b10, i[7:0]};
            else place = {i[11:9] == 0, 1'b0, i[8:0]};
        end
    endfunction

    reg [1:0]   state_reg;
    reg [159:0] key_reg;
    reg [10:0]  compression_reg;
    reg         start_reg;
    reg         write_reg;
    reg [9:0]   address_reg;
    reg [31:0]  data_reg;

    wire [31:0] word;
    wire [2:0]  word_number;
    wire        word_valid;

    assign idle = state_reg == EMPTY || state_reg == FILLED;
    assign filled = state_reg == FILLED;
    assign write = write_reg;
    assign address = address_reg;
    assign data = data_reg;

    sha1_compress sha1 (
        .clk(clk), .rst(rst),
        .start(start_reg), .chaining(key_reg), .block({21'd0, compression_reg, 480'd0}),
        .word(word), .word_number(word_number), .word_valid(word_valid)
    );

    always @(posedge clk) begin
        start_reg <= 1'b0;
        write_reg <= 1'b0;
        if (rst) begin
            state_reg <= SWEEP;
            key_reg <= 0;
            compression_reg <= 0;
            write_reg <= 1'b1;
            address_reg <= 0;
            data_reg <= 0;
        end else if (state_reg == SWEEP) begin
            address_reg <= address_reg + 10'd1;
            if (address_reg == LAST_ADDRESS) state_reg <= EMPTY;
            else write_reg <= 1'b1;
        end else if (load) begin
            state_reg <= FILL;
            key_reg <= key;
            compression_reg <= 0;
            start_reg <= 1'b1;
        end else if (word_valid) begin
            {write_reg, address_reg} <= place(compression_reg, word_number);
            data_reg <= word;
            if (word_number == 0) begin
                case (compression_reg)
                    T_LAST: compression_reg <= S_FIRST;
                    S_LAST: compression_reg <= R_FIRST;
                    default: compression_reg <= compression_reg + 11'd1;
                endcase
                // The last write lands on the next clock, before any engine can have started.
                if (compression_reg == R_LAST) state_reg <= FILLED;
                else start_reg <= 1'b1;
            end
        end
    end
endmodule

`default_nettype wire
