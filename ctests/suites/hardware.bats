# What takes a PMU. Where there is none these tests skip, and the guest suite runs them.
source ctests/harness/suite.sh

setup_file() { build_c_tests hardware; }
add_tests c_test c_tests hardware
