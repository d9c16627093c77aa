// Runs memory.hex on the processor until it stops. Prints each word that the program writes above
// its memory, and at the end how many clocks went to the instruction at each address.
`default_nettype none

module bench #(
    parameter integer INSTRUCTIONS = 0,  // As for the processor
    parameter integer BLOCK_RAM = 1
);
    localparam integer WORDS = 4096;
    localparam integer MOST_CLOCKS = 2000000;

    reg        clk = 1'b0, rst = 1'b1;
    reg [31:0] memory [0:WORDS - 1];
    reg [31:0] clocks [0:WORDS - 1];
    reg [31:0] read_data;
    integer    i, elapsed = 0;

    wire        trap, read, write;
    wire [31:0] address, write_data;
    wire [3:0]  write_strobe;
    wire [31:0] running = processor.core.reg_pc / 4;

    processor #(.INSTRUCTIONS(INSTRUCTIONS), .BLOCK_RAM(BLOCK_RAM)) processor (
        .clk(clk), .rst(rst), .trap(trap), .read(read), .write(write), .address(address),
        .write_data(write_data), .write_strobe(write_strobe), .read_data(read_data)
    );

    initial begin
        $readmemh("memory.hex", memory);
        for (i = 0; i < WORDS; i = i + 1) clocks[i] = 0;
        forever #1 clk = !clk;
    end

    always @(posedge clk) begin
        elapsed <= elapsed + 1;
        rst <= elapsed < 4;
        if (!rst) clocks[running] <= clocks[running] + 1;
        if (read) read_data <= memory[address / 4];
        if (write && address >= 4 * WORDS) $display("word %h", write_data);
        else if (write)
            for (i = 0; i < 4; i = i + 1)
                if (write_strobe[i]) memory[address / 4][8 * i +: 8] <= write_data[8 * i +: 8];
        if (!rst && trap || elapsed == MOST_CLOCKS) begin
            for (i = 0; i < WORDS; i = i + 1)
                if (clocks[i] != 0) $display("clocks %h %0d", 4 * i, clocks[i]);
            $finish;
        end
    end
endmodule

`default_nettype wire
