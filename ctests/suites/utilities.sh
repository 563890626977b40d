# shellcheck shell=bash
# Our utilities have the layout and the exit codes of PAPI's, here and on the guest, which has a PMU.
source ctests/harness/suite.sh
source ctests/guest/cross.sh

if ! refusal=$("$TEST_PREFIX/bin/papi_native_avail" -e perf::TASK-CLOCK); then
    skip 7.2 "$(grep '^because: ' <<<"$refusal")"
elif needs 7.2 "$papi_72/bin/papi_avail"; then
    ctests/compatibility/utilities/compare-layouts utilities/7.2 "$(realpath "$papi_72")/bin" "$TEST_PREFIX" libpapi.so.7.2
fi

if ! guest_is_set_up; then
    missing guest "the arm64 guest (ctests/guest/setup)"
    exit
fi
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
    './compare-layouts utilities/guest/7.0 /usr/bin /job libpapi.so.7.0; ./on-guest /job/bin; ./record-on-guest'
