# 200 threads count, sample, fork and come and go, while the library is shut down and initialised again.
# SOAK_SECONDS is for how long; by default it is the fewest rounds that can show a leak. SOAK_SEED orders the jobs.
source ctests/harness/suite.sh

time_limit $((${SOAK_SECONDS:-1} + 600))

@test "all" {
    needs_perf_events
    cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -g -Ictests/harness -I"$TEST_PREFIX/include" \
        ctests/library/soak/*.c "$bin/harness.a" -o "$work/soak" -L"$TEST_PREFIX/lib" -lpapi -lsde
    cd "$work"
    # The threads' caches of freed memory fill slowly, and count as in use.
    GLIBC_TUNABLES=glibc.malloc.tcache_count=0 passes_or_skips with_our_libraries nice ./soak "${SOAK_SECONDS:-1}" "${SOAK_SEED:-1}"
    [[ -z ${SOAK_SECONDS:-} ]] || sed 's/^/# /' log >&3
}
