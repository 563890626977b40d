# shellcheck shell=bash
# The C tests on Alder Lake, under a kernel that loses an inherited event's enabled time at exit.
source ctests/harness/x86-guest.sh

run_programs_on_x86_guest adl old hardware behaviour
