# shellcheck shell=bash
# Some of PAPI's own tests, unchanged, on Linux's driver for Ice Lake.
source ctests/harness/x86-guest.sh

require_x86_guest current
needs all "$debian_examples/ctests" "$debian_papi" /usr/include/papi.h gfortran || exit 0
mapfile -t tests < <(grep -v '^#' ctests/compatibility/upstream/x86.txt)
make --silent --no-print-directory -C ctests/compatibility/upstream -j "$(nproc)" OUT="$job" TESTS="${tests[*]}"
# Many of them run for a fixed time, which a slower clock fills with fewer instructions.
GUEST_SHIFT=5 on_x86_guest icx current "./run-tests /opt/lib /job/tests ${tests[*]}"
