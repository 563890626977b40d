# The C tests on Alder Lake, under a kernel that loses an inherited event's enabled time at exit.
source ctests/harness/x86-guest.sh

add_c_tests adl old hardware behaviour
