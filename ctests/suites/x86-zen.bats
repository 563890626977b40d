# The C tests on Linux's driver for AMD's CPUs.
source ctests/harness/x86-guest.sh

add_c_tests zen3 current hardware behaviour

@test "runs_the_owning_thread" { did_not_skip hardware/user_reads/the_owning_thread; }
