# shellcheck shell=bash
# The hardware tests on Zen, under a kernel that loses an inherited event's enabled time at exit.
source ctests/harness/x86-guest.sh

run_programs_on_x86_guest zen4 old hardware
