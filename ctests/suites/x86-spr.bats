# The C tests on Linux's driver for Sapphire Rapids, under the newer kernel.
source ctests/harness/x86-guest.sh

add_c_tests spr new hardware behaviour

@test "runs_top_down" { did_not_skip hardware/top_down; }
