// GHASH (NIST SP 800-38D): hash = (hash ^ block) * key, in GF(2^128).
//
// A beat with tuser sets the key. Other beats are whole blocks; after the one with tlast the hash is
// offered on m_axis, and the next message starts from zero.
//
// The standard puts x^0 in the top bit of the first byte. `reflect` turns a beat into a polynomial
// with x^n in bit n, and back again.

`default_nettype none

module ghash #(
    parameter integer UNROLLED = 1  // 1: a block a clock. 0: a block in 33 clocks, and far smaller.
) (
    input wire clk,
    input wire rst,

    input  wire [127:0] s_axis_tdata,
    input  wire         s_axis_tuser,
    input  wire         s_axis_tlast,
    input  wire         s_axis_tvalid,
    output wire         s_axis_tready,

    output wire [127:0] m_axis_tdata,
    output wire         m_axis_tvalid,
    input  wire         m_axis_tready
);
  function [127:0] reflect(input [127:0] bytes);
    reflect = {reflect_half(bytes[127:64]), reflect_half(bytes[63:0])};
  endfunction

  // In halves, since Verilator is slow to shift more than 64 bits.
  function [63:0] reflect_half(input [63:0] bytes);
    reg [63:0] nibbles, pairs;
    begin
      nibbles = (bytes & {8{8'h0f}}) << 4 | (bytes >> 4) & {8{8'h0f}};
      pairs = (nibbles & {8{8'h33}}) << 2 | (nibbles >> 2) & {8{8'h33}};
      reflect_half = (pairs & {8{8'h55}}) << 1 | (pairs >> 1) & {8{8'h55}};
    end
  endfunction

  // Written as balanced trees, since synthesis leaves a chain of XORs as a chain.
  function [18:0] multiply_4_by_16(input [3:0] a, input [15:0] b);
    multiply_4_by_16 = ({3'd0, a[0] ? b : 16'd0} ^ {2'd0, a[1] ? b : 16'd0, 1'd0})
                     ^ ({1'd0, a[2] ? b : 16'd0, 2'd0} ^ {a[3] ? b : 16'd0, 3'd0});
  endfunction

  function [30:0] multiply_16(input [15:0] a, input [15:0] b);
    multiply_16 =
        ({12'd0, multiply_4_by_16(a[3:0], b)} ^ {8'd0, multiply_4_by_16(a[7:4], b), 4'd0})
      ^ ({4'd0, multiply_4_by_16(a[11:8], b), 8'd0} ^ {multiply_4_by_16(a[15:12], b), 12'd0});
  endfunction

  // Three levels of Karatsuba need 27 of those products, not 64. A fourth would save little.
  function [62:0] multiply_32(input [31:0] a, input [31:0] b);
    reg [30:0] low, high, middle;
    begin
      low = multiply_16(a[15:0], b[15:0]);
      high = multiply_16(a[31:16], b[31:16]);
      middle = multiply_16(a[31:16] ^ a[15:0], b[31:16] ^ b[15:0]);
      multiply_32 = {high, 1'd0, low} ^ {16'd0, low ^ high, 16'd0} ^ {16'd0, middle, 16'd0};
    end
  endfunction

  // The outer two levels are cut in two by a register: `split` makes nine products, `join` adds them.
  function [188:0] split_64(input [63:0] a, input [63:0] b);
    split_64 = {
      multiply_32(a[63:32], b[63:32]),
      multiply_32(a[63:32] ^ a[31:0], b[63:32] ^ b[31:0]),
      multiply_32(a[31:0], b[31:0])
    };
  endfunction

  function [566:0] split_128(input [127:0] a, input [127:0] b);
    split_128 = {
      split_64(a[127:64], b[127:64]),
      split_64(a[127:64] ^ a[63:0], b[127:64] ^ b[63:0]),
      split_64(a[63:0], b[63:0])
    };
  endfunction

  function [126:0] join_64(input [188:0] products);
    reg [62:0] low, high, middle;
    begin
      {high, middle, low} = products;
      join_64 = {high, 1'd0, low} ^ {32'd0, low ^ high, 32'd0} ^ {32'd0, middle, 32'd0};
    end
  endfunction

  function [254:0] join_128(input [566:0] products);
    reg [126:0] low, high, middle;
    begin
      low = join_64(products[188:0]);
      middle = join_64(products[377:189]);
      high = join_64(products[566:378]);
      join_128 = {high, 1'd0, low} ^ {64'd0, low ^ high, 64'd0} ^ {64'd0, middle, 64'd0};
    end
  endfunction

  // x^128 = x^7 + x^2 + x + 1. Folding the top half down overflows by six bits, which fold again.
  function [127:0] reduce(input [254:0] product);
    reg [127:0] top;
    begin
      top = {1'd0, product[254:128]} ^ {122'd0, product[254:249]} ^ {127'd0, product[254]};
      reduce = product[127:0] ^ ((top ^ top << 1) ^ (top << 2 ^ top << 7));
    end
  endfunction

  function [127:0] square(input [127:0] a);
    reg [254:0] spread;
    integer i;
    begin
      spread = 255'd0;
      for (i = 0; i < 128; i = i + 1) spread[2*i] = a[i];
      square = reduce(spread);
    end
  endfunction

  function [127:0] times_x(input [127:0] a);
    times_x = {a[126:0], 1'b0} ^ {120'd0, a[127] ? 8'h87 : 8'h00};
  endfunction

  function [127:0] times_digit(input [127:0] a, input [3:0] digit);
    reg [127:0] a1, a2, a3;
    begin
      a1 = times_x(a);
      a2 = times_x(a1);
      a3 = times_x(a2);
      times_digit = ((digit[0] ? a : 128'd0) ^ (digit[1] ? a1 : 128'd0))
                  ^ ((digit[2] ? a2 : 128'd0) ^ (digit[3] ? a3 : 128'd0));
    end
  endfunction

  reg [127:0] key_reg;   // A polynomial.
  reg [127:0] hash_reg;  // In the order of a beat.
  reg         ended_reg;

  wire busy;
  wire take = s_axis_tvalid && s_axis_tready;
  wire take_block = take && !s_axis_tuser;
  wire restart = rst || m_axis_tvalid && m_axis_tready;

  assign s_axis_tready = !busy && !ended_reg;
  assign m_axis_tvalid = !busy && ended_reg;
  assign m_axis_tdata  = hash_reg;

  always @(posedge clk) begin
    if (rst) key_reg <= 128'd0;
    else if (take && s_axis_tuser) key_reg <= reflect(s_axis_tdata);

    if (restart) ended_reg <= 1'b0;
    else if (take_block) ended_reg <= s_axis_tlast;
  end

  generate
    if (UNROLLED == 1) begin : parallel
      // A multiplication takes two clocks, so odd and even blocks go round the loop as two sums,
      // each multiplied by the key squared. The last block's sum is multiplied by the key itself,
      // which gives every block its right power, and one more clock adds the two.
      reg [566:0] products_reg;
      reg [127:0] square_reg;
      reg         busy_reg;

      wire [127:0] factor = s_axis_tlast ? key_reg : square_reg;
      wire [127:0] product = reflect(reduce(join_128(products_reg)));

      assign busy = busy_reg;

      always @(posedge clk) begin
        if (rst) square_reg <= 128'd0;
        else if (take && s_axis_tuser) square_reg <= square(reflect(s_axis_tdata));

        if (restart) begin
          products_reg <= 567'd0;
          hash_reg <= 128'd0;
          busy_reg <= 1'b0;
        end else if (take_block) begin
          products_reg <= split_128(reflect(hash_reg ^ s_axis_tdata), factor);
          hash_reg <= product;
          busy_reg <= s_axis_tlast;
        end else if (busy_reg) begin
          hash_reg <= hash_reg ^ product;
          busy_reg <= 1'b0;
        end
      end
    end else if (UNROLLED == 0) begin : serial
      // Four bits of the key a clock, lowest first, while the other factor is shifted up to match.
      reg [127:0] factor_reg;
      reg [  4:0] digit_reg;
      reg         busy_reg;

      assign busy = busy_reg;

      always @(posedge clk) begin
        if (restart || take_block) hash_reg <= 128'd0;
        else if (busy_reg)
          hash_reg <= hash_reg ^ reflect(times_digit(factor_reg, key_reg[4*digit_reg+:4]));

        if (rst) begin
          factor_reg <= 128'd0;
          digit_reg  <= 5'd0;
          busy_reg   <= 1'b0;
        end else if (busy_reg) begin
          factor_reg <= times_x(times_x(times_x(times_x(factor_reg))));
          digit_reg  <= digit_reg + 5'd1;
          busy_reg   <= digit_reg != 5'd31;
        end else if (take_block) begin
          factor_reg <= reflect(hash_reg ^ s_axis_tdata);
          busy_reg   <= 1'b1;
        end
      end
    end else begin : invalid
      UNROLLED_must_be_0_or_1 stop ();
    end
  endgenerate
endmodule

`default_nettype wire
