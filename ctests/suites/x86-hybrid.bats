# The C tests on Linux's driver for Alder Lake, with a P-core and an E-core.
source ctests/harness/x86-guest.sh

add_c_tests adl current hardware behaviour

@test "runs_hybrid" { did_not_skip hardware/hybrid; }
@test "runs_top_down" { did_not_skip hardware/top_down; }
