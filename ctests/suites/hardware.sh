# shellcheck shell=bash
# What takes a PMU. Where there is none these tests skip, and the guest suite runs them.
source ctests/harness/suite.sh

run_programs hardware
