// SEAL 3.0, big-endian, with 4,096 bytes of keystream for each index. One SHA-1 core makes the
// tables for all the engines, which then run frames independently of each other.
//
// A key is taken when no engine is in a frame, and while one is offered no frame starts. Nor does
// one start without a key since the reset. The index wraps at 2^32: the caller must stay below.

`default_nettype none

module seal #(
    // How many frames can run at once. Each port from `index` on has a part for each engine, with
    // engine 0 lowest.
    parameter integer ENGINES = 1
) (
    input  wire                   clk,
    input  wire                   rst,

    input  wire [159:0]           key,
    input  wire                   key_valid,
    output wire                   key_ready,

    input  wire [32*ENGINES-1:0]  index,
    input  wire [ENGINES-1:0]     start_valid,
    output wire [ENGINES-1:0]     start_ready,

    input  wire [128*ENGINES-1:0] s_axis_tdata,
    input  wire [16*ENGINES-1:0]  s_axis_tkeep,
    input  wire [ENGINES-1:0]     s_axis_tlast,
    input  wire [ENGINES-1:0]     s_axis_tvalid,
    output wire [ENGINES-1:0]     s_axis_tready,

    output wire [128*ENGINES-1:0] m_axis_tdata,
    output wire [16*ENGINES-1:0]  m_axis_tkeep,
    output wire [ENGINES-1:0]     m_axis_tlast,
    output wire [ENGINES-1:0]     m_axis_tvalid,
    input  wire [ENGINES-1:0]     m_axis_tready
);
    wire [ENGINES-1:0] in_frame;
    wire               tables_idle;
    wire               tables_filled;
    wire               table_write;
    wire [9:0]         table_address;
    wire [31:0]        table_data;

    assign key_ready = tables_idle && in_frame == 0;
    assign start_ready = tables_filled && !key_valid ? ~in_frame : 0;

    seal_tables tables (
        .clk(clk), .rst(rst),
        .key(key), .load(key_valid && key_ready), .idle(tables_idle), .filled(tables_filled),
        .write(table_write), .address(table_address), .data(table_data)
    );

    genvar n;
    generate
        if (ENGINES < 1) begin : impossible
            ENGINES_must_be_at_least_1 error ();
        end

        for (n = 0; n < ENGINES; n = n + 1) begin : lane
            wire         start = start_valid[n] && start_ready[n];
            wire [127:0] keystream;
            wire         keystream_valid;
            wire         keystream_taken;

            seal_engine engine (
                .clk(clk),
                .rst(rst),
                .table_write(table_write),
                .table_address(table_address),
                .table_data(table_data),
                .index(index[32*n +: 32]),
                .start(start),
                .run(in_frame[n]),
                .keystream(keystream),
                .keystream_valid(keystream_valid),
                .keystream_taken(keystream_taken)
            );

            keystream_xor #(.BYTES(16)) stream (
                .clk(clk),
                .rst(rst),
                .start(start),
                .in_frame(in_frame[n]),
                .keystream(keystream),
                .keystream_valid(keystream_valid),
                .keystream_taken(keystream_taken),
                .s_axis_tdata(s_axis_tdata[128*n +: 128]),
                .s_axis_tkeep(s_axis_tkeep[16*n +: 16]),
                .s_axis_tlast(s_axis_tlast[n]),
                .s_axis_tvalid(s_axis_tvalid[n]),
                .s_axis_tready(s_axis_tready[n]),
                .m_axis_tdata(m_axis_tdata[128*n +: 128]),
                .m_axis_tkeep(m_axis_tkeep[16*n +: 16]),
                .m_axis_tlast(m_axis_tlast[n]),
                .m_axis_tvalid(m_axis_tvalid[n]),
                .m_axis_tready(m_axis_tready[n])
            );
        end
    endgenerate
endmodule

`default_nettype wire
