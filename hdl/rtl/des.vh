// The functions of DES, from FIPS 46-3. The standard numbers bits from 1 on the left, so its bit n
// of a W-bit value is bit W - n here. Permutations are spelt out because simulators run a
// concatenation far faster than a loop over a table.

// Four rows of sixteen entries for each box, the first entry on top.
localparam [255:0] S1 = 256'he4d12fb83a6c5907_0f74e2d1a6cb9538_41e8d62bfc973a50_fc8249175b3ea06d;
localparam [255:0] S2 = 256'hf18e6b34972dc05a_3d47f28ec01a69b5_0e7ba4d158c6932f_d8a13f42b67c05e9;
localparam [255:0] S3 = 256'ha09e63f51dc7b428_d709346a285ecbf1_d6498f30b12c5ae7_1ad069874fe3b52c;
localparam [255:0] S4 = 256'h7de3069a1285bc4f_d8b56f03472c1ae9_a690cb7df13e5284_3f06a1d8945bc72e;
localparam [255:0] S5 = 256'h2c417ab6853fd0e9_eb2c47d150fa3986_421bad78f9c5630e_b8c71e2d6f09a453;
localparam [255:0] S6 = 256'hc1af92680d34e75b_af427c9561de0b38_9ef528c3704a1db6_432c95fabe17608d;
localparam [255:0] S7 = 256'h4b2ef08d3c975a61_d0b7491ae35c2f86_14bdc37eaf680592_6bd814a7950fe23c;
localparam [255:0] S8 = 256'hd2846fb1a93e50c7_1fd8a374c56b0e92_7b419ce206adf358_21e74a8dfc90356b;

function [63:0] initial_permutation(input [63:0] x);
    initial_permutation = {
        x[6],  x[14], x[22], x[30], x[38], x[46], x[54], x[62],
        x[4],  x[12], x[20], x[28], x[36], x[44], x[52], x[60],
        x[2],  x[10], x[18], x[26], x[34], x[42], x[50], x[58],
        x[0],  x[8],  x[16], x[24], x[32], x[40], x[48], x[56],
        x[7],  x[15], x[23], x[31], x[39], x[47], x[55], x[63],
        x[5],  x[13], x[21], x[29], x[37], x[45], x[53], x[61],
        x[3],  x[11], x[19], x[27], x[35], x[43], x[51], x[59],
        x[1],  x[9],  x[17], x[25], x[33], x[41], x[49], x[57]
    };
endfunction

function [63:0] final_permutation(input [63:0] x);
    final_permutation = {
        x[24], x[56], x[16], x[48], x[8],  x[40], x[0],  x[32],
        x[25], x[57], x[17], x[49], x[9],  x[41], x[1],  x[33],
        x[26], x[58], x[18], x[50], x[10], x[42], x[2],  x[34],
        x[27], x[59], x[19], x[51], x[11], x[43], x[3],  x[35],
        x[28], x[60], x[20], x[52], x[12], x[44], x[4],  x[36],
        x[29], x[61], x[21], x[53], x[13], x[45], x[5],  x[37],
        x[30], x[62], x[22], x[54], x[14], x[46], x[6],  x[38],
        x[31], x[63], x[23], x[55], x[15], x[47], x[7],  x[39]
    };
endfunction

function [31:0] permutation(input [31:0] x);
    permutation = {
        x[16], x[25], x[12], x[11], x[3],  x[20], x[4],  x[15],
        x[31], x[17], x[9],  x[6],  x[27], x[14], x[1],  x[22],
        x[30], x[24], x[8],  x[18], x[0],  x[5],  x[29], x[23],
        x[13], x[19], x[2],  x[26], x[10], x[21], x[28], x[7]
    };
endfunction

function [55:0] permuted_choice_1(input [63:0] x);
    reg [7:0] unused_parity;
    {unused_parity, permuted_choice_1} = {
        x[56], x[48], x[40], x[32], x[24], x[16], x[8],  x[0],
        x[7],  x[15], x[23], x[31], x[39], x[47], x[55],
        x[63], x[6],  x[14], x[22], x[30], x[38], x[46],
        x[54], x[62], x[5],  x[13], x[21], x[29], x[37],
        x[45], x[53], x[61], x[4],  x[12], x[20], x[28],
        x[1],  x[9],  x[17], x[25], x[33], x[41], x[49],
        x[57], x[2],  x[10], x[18], x[26], x[34], x[42],
        x[50], x[58], x[3],  x[11], x[19], x[27], x[35],
        x[43], x[51], x[59], x[36], x[44], x[52], x[60]
    };
endfunction

function [47:0] permuted_choice_2(input [55:0] x);
    reg [7:0] unused_bits;
    {unused_bits, permuted_choice_2} = {
        x[47], x[38], x[34], x[31], x[21], x[18], x[13], x[2],
        x[42], x[39], x[45], x[32], x[55], x[51],
        x[53], x[28], x[41], x[50], x[35], x[46],
        x[33], x[37], x[44], x[52], x[30], x[48],
        x[40], x[49], x[29], x[36], x[43], x[54],
        x[15], x[4],  x[25], x[19], x[9],  x[1],
        x[26], x[16], x[5],  x[11], x[23], x[8],
        x[12], x[7],  x[17], x[0],  x[22], x[3],
        x[10], x[14], x[6],  x[20], x[27], x[24]
    };
endfunction

function [47:0] expansion(input [31:0] x);
    expansion = {
        x[0], x[31:27], x[28:23], x[24:19], x[20:15], x[16:11], x[12:7], x[8:3], x[4:0], x[31]
    };
endfunction

// Where a box's entry lies in its constant: the outer bits choose the row, the inner the column.
function [7:0] entry(input [5:0] x);
    entry = {~{x[5], x[0], x[4:1]}, 2'b00};
endfunction

function [31:0] substitution(input [47:0] x);
    substitution = {
        S1[entry(x[47:42]) +: 4], S2[entry(x[41:36]) +: 4],
        S3[entry(x[35:30]) +: 4], S4[entry(x[29:24]) +: 4],
        S5[entry(x[23:18]) +: 4], S6[entry(x[17:12]) +: 4],
        S7[entry(x[11:6]) +: 4],  S8[entry(x[5:0]) +: 4]
    };
endfunction

// The last of a pass's sixteen rounds leaves the halves unswapped. The final permutation of one
// pass and the initial permutation of the next cancel, so 3-DES is 48 of these in a row.
function [63:0] des_round(input [63:0] block, input [47:0] k, input last);
    reg [31:0] mixed;
    begin
        mixed = block[63:32] ^ permutation(substitution(expansion(block[31:0]) ^ k));
        des_round = last ? {mixed, block[31:0]} : {block[31:0], mixed};
    end
endfunction

// Rotates the key schedule's registers C and D left.
function [55:0] rotate_halves(input [55:0] cd, input integer by);
    rotate_halves = {
        cd[55:28] << by | cd[55:28] >> (28 - by), cd[27:0] << by | cd[27:0] >> (28 - by)
    };
endfunction

// Whether C and D move by one place before this round, counted from 0, rather than by two.
function single_shift(input [3:0] round);
    single_shift = round == 4'd0 || round == 4'd1 || round == 4'd8 || round == 4'd15;
endfunction
