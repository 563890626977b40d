# shellcheck shell=bash
# The C tests on Linux's driver for AMD's CPUs.
source ctests/harness/x86-guest.sh

run_programs_on_x86_guest zen3 current hardware behaviour
did_not_skip hardware/user_reads/the_owning_thread
