# From source to strongroom.bit in the current folder. `make bitstream BOARD=arty` runs it as:
#   vivado -mode batch -source build.tcl -tclargs SUITES BAUD

lassign $argv suites baud
set board [file dirname [file normalize [info script]]]
set rtl [file normalize $board/../../rtl]

read_verilog [glob -directory $rtl *.v]
read_verilog [list $board/../board_reset.v $board/arty.v]
read_xdc [list $board/arty.xdc]

synth_design -top arty -part xc7a100tcsg324-1 -include_dirs [list $rtl] \
    -generic SUITES=$suites -generic BAUD=$baud
opt_design
place_design
route_design
report_utilization -file utilization.txt
report_timing_summary -file timing.txt

# Vivado would write a bitstream that misses timing, with only a warning.
foreach check {setup hold} {
    set slack [get_property SLACK [get_timing_paths -$check -max_paths 1]]
    if {![string is double -strict $slack] || $slack < 0} {
        puts "ERROR: Timing is not met: the worst $check slack is '$slack' ns. See timing.txt."
        exit 1
    }
}

write_bitstream -force strongroom.bit
