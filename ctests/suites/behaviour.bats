# What the library promises on any machine, shown with the kernel's software events.
source ctests/harness/suite.sh

setup_file() { build_c_tests behaviour; }
add_tests c_test c_tests behaviour
