# shellcheck shell=bash
# What the library promises on any machine, shown with the kernel's software events.
source ctests/harness/suite.sh

run_programs behaviour
