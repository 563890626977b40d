# shellcheck shell=bash
# The C tests on Linux's driver for Sapphire Rapids, under the newer kernel.
source ctests/harness/x86-guest.sh

run_programs_on_x86_guest spr new hardware behaviour
did_not_skip hardware/top_down
