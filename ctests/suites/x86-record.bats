# `papi record` with a hardware event, on Linux's driver for AMD's CPUs.
source ctests/harness/x86-guest.sh

setup_file() {
    needs_x86_guest current
    mkdir "$job"
    cp ctests/compatibility/utilities/record-on-guest ctests/tools/record/check-share "$job"
    cc -O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -pthread -DITERATIONS=100000 -I"$TEST_PREFIX/include" \
        ctests/tools/record/split.c -L"$TEST_PREFIX/lib" -lsde -Wl,-rpath,/opt/lib -o "$job/split"
    boot zen3 current './record-on-guest /opt/bin'
}

add_tests on_guest echo guest/record_splits_cycles
