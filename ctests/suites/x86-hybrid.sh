# shellcheck shell=bash
# The C tests on Linux's driver for Alder Lake, with a P-core and an E-core.
source ctests/harness/x86-guest.sh

run_programs_on_x86_guest adl current hardware behaviour
did_not_skip hardware/hybrid hardware/top_down
