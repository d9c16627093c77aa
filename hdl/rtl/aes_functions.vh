// The linear steps of FIPS 197, on a state in stream order: row r of column c is byte 4c + r,
// and byte 0 is lowest. They work on all columns at once, as simulators are slow a byte at a time.

function [127:0] reverse_bytes(input [127:0] x);
    reverse_bytes = {x[7:0], x[15:8], x[23:16], x[31:24], x[39:32], x[47:40], x[55:48], x[63:56],
                     x[71:64], x[79:72], x[87:80], x[95:88], x[103:96], x[111:104], x[119:112],
                     x[127:120]};
endfunction

// In halves, since Verilator is slow to shift more than 64 bits.
function [63:0] xtime_half(input [63:0] x);
    reg [63:0] carries;
    begin
        carries = (x >> 7) & {8{8'h01}};
        xtime_half = ((x << 1) & {8{8'hfe}}) ^ (carries << 4 | carries << 3 | carries << 1 | carries);
    end
endfunction

function [127:0] xtime(input [127:0] x);
    xtime = {xtime_half(x[127:64]), xtime_half(x[63:0])};
endfunction

function [127:0] one_row_up(input [127:0] x);
    one_row_up = {x[103:96], x[127:104], x[71:64], x[95:72], x[39:32], x[63:40], x[7:0], x[31:8]};
endfunction

function [127:0] two_rows_up(input [127:0] x);
    two_rows_up = {x[111:96], x[127:112], x[79:64], x[95:80], x[47:32], x[63:48],
                   x[15:0], x[31:16]};
endfunction

function [127:0] mix_columns(input [127:0] x);
    reg [127:0] below, pairs;
    begin
        below = one_row_up(x);
        pairs = x ^ below;
        mix_columns = xtime(pairs) ^ below ^ two_rows_up(pairs);
    end
endfunction

// The inverse's polynomial is MixColumns' own times 4x^2 + 5.
function [127:0] inv_mix_columns(input [127:0] x);
    inv_mix_columns = mix_columns(x ^ xtime(xtime(x ^ two_rows_up(x))));
endfunction
