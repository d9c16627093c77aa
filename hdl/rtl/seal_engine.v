// One SEAL 3.0 keystream generator, with its own copy of the tables in two block RAMs.
//
// Every step of SEAL looks one register up in T, mixes the entry into the next register and rotates
// the first. Here the four registers move round by one place at each step, so that `a` is always
// the one looked up and `b` the one changed. After four steps they are A, B, C and D again.
//
// The look-ups form one chain, and a block RAM's output comes late in the clock. So a step takes
// two clocks, LOOK_UP and MIX, and no path from T back to T crosses more than one adder. Steps 4
// and 6 only XOR their entry, which leaves time to start the next look-up on the same clock. That
// makes 14 clocks for 16 bytes, and 926 for a sub-block of 1,024 with its initialisation.

`default_nettype none

module seal_engine (
    input  wire         clk,
    input  wire         rst,

    // From seal_tables, never while `run` is high.
    input  wire         table_write,
    input  wire [9:0]   table_address,
    input  wire [31:0]  table_data,

    // `start` comes while `run` is low. It samples `index` and drops whatever was made ahead.
    input  wire [31:0]  index,
    input  wire         start,
    input  wire         run,

    // The first byte is in the low bits.
    output wire [127:0] keystream,
    output wire         keystream_valid,
    input  wire         keystream_taken
);
    localparam [2:0] SEEK = 3'd0, LOAD = 3'd1, LOOK_UP = 3'd2, MIX = 3'd3, UPDATE = 3'd4;

    function [31:0] rotr(input [31:0] x, input integer by);
        rotr = x >> by | x << (32 - by);
    endfunction

    function [31:0] swap_bytes(input [31:0] x);
        swap_bytes = {x[7:0], x[15:8], x[23:16], x[31:24]};
    endfunction

    // The new value of `b`, where `turned` is `a` rotated. The four forms share one adder:
    //   steps 0, 2: (b + entry) ^ turned    steps 4, 6:           b ^ entry
    //   steps 1, 3: (b ^ entry) + turned    steps 5, 7, stirring: b + entry
    function [31:0] mix(
        input stirring, input [2:0] step, input [31:0] b, input [31:0] entry, input [31:0] turned
    );
        reg        xor_first;
        reg [31:0] other;
        begin
            xor_first = !stirring && (step == 3'd1 || step == 3'd3 || step == 3'd4 || step == 3'd6);
            other = !stirring && !step[2] ? turned : 32'd0;
            mix = ((xor_first ? b ^ entry : entry) + (xor_first ? other : b))
                ^ (xor_first ? 32'd0 : other);
        end
    endfunction

    reg [31:0]  t_ram [0:511];
    // S, then R.
    reg [31:0]  sr_ram [0:271];
    reg [31:0]  t_reg;
    reg [31:0]  sr_reg;

    reg [2:0]   state_reg;
    // Counts R's four words in LOAD, the twelve steps of stirring, or the eight of an iteration.
    reg [3:0]   step_reg;
    reg         stirring_reg;
    reg [31:0]  index_reg;
    reg [1:0]   sub_block_reg;
    reg [5:0]   iteration_reg;
    reg [31:0]  a_reg, b_reg, c_reg, d_reg;
    reg [31:0]  n1_reg, n2_reg, n3_reg, n4_reg;
    // The last two addresses in T. SEAL's P and Q take turns as the older.
    reg [8:0]   older_reg, newer_reg;
    reg [1:0]   sr_word_reg;
    reg [127:0] keystream_reg;
    reg         valid_reg;

    wire [31:0] u = iteration_reg[0] ? n3_reg : n1_reg;
    wire [31:0] v = iteration_reg[0] ? n4_reg : n2_reg;

    wire mixing = state_reg == MIX && !stirring_reg;
    wire quick_step = mixing && step_reg[2] && !step_reg[0];
    // B, C and D are final as they rotate out of `a` in steps 5 to 7, and A is final after them.
    wire emitting = mixing && step_reg[2:0] >= 3'd5 || state_reg == UPDATE;
    wire advance = run && !(emitting && valid_reg);

    // UPDATE also makes the next iteration's first look-up, at A + u.
    wire        chained = !stirring_reg && step_reg[2:1] != 0;
    wire [10:0] offset = state_reg == UPDATE ? u[10:0] : {chained ? older_reg : 9'd0, 2'b00};
    wire [8:0]  t_address;
    wire [1:0]  unused_byte;
    wire        t_read = advance && (state_reg == LOOK_UP || state_reg == UPDATE || quick_step);

    // Each word of R or S is fetched ahead of its use, once the one before it has been used.
    wire       r_read = state_reg == SEEK || state_reg == LOAD && step_reg[1:0] != 2'd3;
    wire       s_read = mixing && step_reg[2];
    wire [8:0] sr_address =
        {stirring_reg ? {5'b10000, sub_block_reg} : {1'b0, iteration_reg}, sr_word_reg};
    wire       sr_read = advance && (r_read || s_read);

    assign {t_address, unused_byte} =
        offset + (quick_step ? b_reg[10:0] ^ t_reg[10:0] : a_reg[10:0]);
    assign keystream = keystream_reg;
    assign keystream_valid = valid_reg;

    // Reads yield to writes, so that synthesis need not build logic for a collision.
    always @(posedge clk) begin
        if (table_write) begin
            if (table_address[9]) sr_ram[table_address[8:0]] <= table_data;
            else t_ram[table_address[8:0]] <= table_data;
        end else begin
            if (t_read) t_reg <= t_ram[t_address];
            if (sr_read) sr_reg <= sr_ram[sr_address];
        end
        if (rst) begin
            t_reg <= 0;
            sr_reg <= 0;
        end
    end

    always @(posedge clk) begin
        if (keystream_taken) valid_reg <= 1'b0;

        if (rst || start) begin
            state_reg <= SEEK;
            step_reg <= 0;
            stirring_reg <= 1'b1;
            index_reg <= index;
            sub_block_reg <= 0;
            iteration_reg <= 0;
            sr_word_reg <= 0;
            valid_reg <= 1'b0;
        end else if (advance) begin
            if (t_read) {older_reg, newer_reg} <= {newer_reg, t_address};
            if (sr_read) sr_word_reg <= sr_word_reg + 2'd1;
            if (emitting) begin
                keystream_reg <= {
                    swap_bytes(
                        state_reg == UPDATE ? a_reg ^ sr_reg
                        : step_reg[0] ? rotr(a_reg, 9) + sr_reg
                        : rotr(a_reg, 9) ^ sr_reg
                    ),
                    keystream_reg[127:32]
                };
            end

            case (state_reg)
                SEEK: state_reg <= LOAD;
                LOAD: begin
                    {a_reg, b_reg, c_reg, d_reg} <= {b_reg, c_reg, d_reg, index_reg ^ sr_reg};
                    // Four turns bring the index back.
                    index_reg <= rotr(index_reg, 8);
                    step_reg <= {2'b00, step_reg[1:0] + 2'd1};
                    if (step_reg[1:0] == 2'd3) state_reg <= LOOK_UP;
                end
                LOOK_UP: begin
                    if (step_reg == 4'd8)
                        {n1_reg, n2_reg, n3_reg, n4_reg} <= {d_reg, b_reg, a_reg, c_reg};
                    state_reg <= MIX;
                end
                MIX: begin
                    a_reg <= mix(stirring_reg, step_reg[2:0], b_reg, t_reg, rotr(a_reg, 9));
                    {b_reg, c_reg, d_reg} <= {c_reg, d_reg, rotr(a_reg, 9)};
                    if (step_reg == (stirring_reg ? 4'd11 : 4'd7)) begin
                        state_reg <= stirring_reg ? LOOK_UP : UPDATE;
                        step_reg <= 0;
                        stirring_reg <= 1'b0;
                    end else begin
                        state_reg <= quick_step ? MIX : LOOK_UP;
                        step_reg <= step_reg + 4'd1;
                    end
                end
                default: begin  // UPDATE
                    {a_reg, b_reg, c_reg, d_reg} <= {a_reg + u, b_reg + v, c_reg ^ u, d_reg ^ v};
                    valid_reg <= 1'b1;
                    {sub_block_reg, iteration_reg} <= {sub_block_reg, iteration_reg} + 8'd1;
                    if (&{sub_block_reg, iteration_reg}) index_reg <= index_reg + 32'd1;
                    state_reg <= &iteration_reg ? SEEK : MIX;
                    stirring_reg <= &iteration_reg;
                end
            endcase
        end

        if (rst) begin
            index_reg <= 0;
            {a_reg, b_reg, c_reg, d_reg} <= 0;
            {n1_reg, n2_reg, n3_reg, n4_reg} <= 0;
            {older_reg, newer_reg} <= 0;
            keystream_reg <= 0;
        end
    end
endmodule

`default_nettype wire
