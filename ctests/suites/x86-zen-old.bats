# The hardware tests on Zen, under a kernel that loses an inherited event's enabled time at exit.
source ctests/harness/x86-guest.sh

add_c_tests zen4 old hardware
