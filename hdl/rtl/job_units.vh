// A job names its unit by the suite's number in the stored format.

localparam [3:0] GCM_256 = 4'd1, CCM_128 = 4'd3, CBC_128 = 4'd5, CBC_256 = 4'd6, SELF_TEST = 4'd9;
