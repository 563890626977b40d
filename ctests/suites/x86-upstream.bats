# Some of PAPI's own tests, unchanged, on Linux's driver for Ice Lake.
source ctests/harness/x86-guest.sh

setup_file() {
    needs_x86_guest current
    needs "$debian_examples/ctests" "$debian_papi" /usr/include/papi.h gfortran
    build_upstream_tests x86 OUT="$job"
    cp ctests/compatibility/upstream/run-tests "$job"
    # Many of them run for a fixed time, which a slower clock fills with fewer instructions.
    GUEST_SHIFT=5 boot icx current "./run-tests /opt/lib /job/tests $upstream"
}

add_tests on_guest upstream_tests x86
