# Our utilities have the layout and the exit codes of PAPI's, here and on the guest, which has a PMU.
source ctests/harness/suite.sh
source ctests/guest/cross.sh

time_limit 2400
scripts=ctests/compatibility/utilities

# layouts NAME
layouts() { "$scripts/compare-layouts" --list | sed "s,^,$1/,"; }

has_the_layout_of_7_2() {
    local refusal
    refusal=$("$TEST_PREFIX/bin/papi_native_avail" -e perf::TASK-CLOCK) || skip "$(grep '^because: ' <<<"$refusal")"
    needs "$papi_72/bin/papi_avail"
    reports "$1" "$scripts/compare-layouts" 7.2 "$(realpath "$papi_72")/bin" "$TEST_PREFIX" libpapi.so.7.2 "$1"
}
add_tests has_the_layout_of_7_2 layouts 7.2

# If the guest crashes, the tests that have no result fail.
boot() {
    install_for_guest_quickly "$scratch/job"
    rm "$scratch"/job/lib/*.a
    cp ctests/compatibility/utilities/* "$scratch/job"
    aarch64-linux-gnu-gcc -nostdlib -static -DROUNDS=100000000 ctests/compatibility/utilities/loop.S -o "$scratch/job/loop"
    aarch64-linux-gnu-gcc -O1 -Wall -Wextra -Werror -I"$scratch/job/include" ctests/tools/markers/loop.c \
        -L"$scratch/job/lib" -lpapi -Wl,-rpath,/job/lib -o "$scratch/job/marked-loop"
    cp ctests/tools/record/check-share "$scratch/job"
    aarch64-linux-gnu-gcc -O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -pthread -DITERATIONS=100000 -I"$scratch/job/include" \
        ctests/tools/record/split.c -L"$scratch/job/lib" -lsde -Wl,-rpath,/job/lib -o "$scratch/job/split"
    ctests/guest/boot "$scratch/job" \
        './compare-layouts guest/7.0 /usr/bin /job libpapi.so.7.0; ./on-guest /job/bin; ./record-on-guest /job/bin' &>"$scratch/log" || true
}

on_guest() {
    guest_is_set_up || missing "the arm64 guest (ctests/guest/setup)"
    once boot
    as_reported "$scratch/log" "$1"
}
add_tests on_guest layouts guest/7.0
add_tests on_guest sed -n 's,^prints \([^ ]*\) .*,guest/\1,p' "$scripts/on-guest"
add_tests on_guest echo guest/record_splits_cycles
