# shellcheck shell=bash
# 200 threads count, sample, fork and come and go, while the library is shut down and initialised again.
# SOAK_SECONDS is for how long; by default it is the fewest rounds that can show a leak. SOAK_SEED orders the jobs.
source ctests/harness/suite.sh

needs_perf_events all || exit 0
cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -g -Ictests/harness -I"$TEST_PREFIX/include" \
    ctests/library/soak/*.c "$scratch/harness.a" -o "$scratch/soak" -L"$TEST_PREFIX/lib" -lpapi -lsde

# The threads' caches of freed memory fill slowly, and count as in use.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0
status=0
(cd "$scratch" && with_our_libraries nice ./soak "${SOAK_SECONDS:-1}" "${SOAK_SEED:-1}") >"$scratch/log" 2>&1 || status=$?
case $status in
0) echo "PASS $suite/all" ;;
77) skip all "$(tail -n 1 "$scratch/log")" ;;
*) echo "FAIL $suite/all" ;;
esac
if [[ $status != 0 || -n ${SOAK_SECONDS:-} ]]; then sed 's/^/    /' "$scratch/log"; fi
