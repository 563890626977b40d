# shellcheck shell=bash
# Failing system calls, real limits and full disks. TEST_FAULTS is the most points to try in a
# scenario; with 0 it tries all.
source ctests/harness/suite.sh

needs_perf_events all || exit 0
export TEST_FAULTS=${TEST_FAULTS:-30} TEST_WORKLOAD=$scratch/workload
papi=$TEST_PREFIX/bin/papi

compile() { cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -g -Ictests/harness -I"$TEST_PREFIX/include" "$@"; }
libraries=("$scratch/harness.a" -L"$TEST_PREFIX/lib" -lpapi -lsde -ldl)
mkdir "$scratch/faults"
compile ctests/library/faults/programs/workload.c -o "$TEST_WORKLOAD"
for program in exhaustion heap; do
    compile "ctests/library/faults/programs/$program.c" -o "$scratch/faults/$program" "${libraries[@]}"
done
compile ctests/library/faults/*.c -o "$scratch/faults/inject" "${libraries[@]}"
for program in "$scratch"/faults/*; do
    with_our_libraries "$program" || echo "FAIL faults/${program##*/}: it ended with status $?"
done

the_injection_finds_each_mutation() {
    compile -shared -fPIC ctests/library/faults/programs/mutant.c -o "$work/mutant.so" -ldl
    ulimit -c 0
    for mutation in hides remembers leaks crashes; do
        TEST_FAULTS=0 MUTATION=$mutation LD_PRELOAD=$work/mutant.so \
            with_our_libraries "$scratch/faults/inject" counting >"$work/$mutation" || true
        grep '^    point [0-9]' "$work/$mutation" || fail "it missed '$mutation'"
    done
}

# is_refused_by_a_full_output WORD...: papi says so and fails.
is_refused_by_a_full_output() {
    ! TMPDIR=$work "$papi" "$@" >/dev/full 2>"$work/errors" || fail "papi $* succeeded"
    grep 'No space left' "$work/errors"
}

results_outlast_a_full_output() {
    is_refused_by_a_full_output stat -q -e page-faults --json - true
    is_refused_by_a_full_output record -e page-faults -o - true
    local file rescued=("$work"/papi-*)
    ((${#rescued[@]} == 2)) || fail "rescued: ${rescued[*]}"
    for file in "${rescued[@]}"; do
        "$papi" report "$file"
        is_refused_by_a_full_output report "$file"
    done
}

listings_tell_of_a_full_output() {
    is_refused_by_a_full_output --help
    is_refused_by_a_full_output list page-faults
    is_refused_by_a_full_output papi_mem_info
}

a_table_that_is_lost_is_a_failure() {
    local status=0
    "$papi" stat -e page-faults true 2>/dev/full || status=$?
    ((status == 125)) || fail "status $status"
}

# A file of ours must not take the number of a closed stream, and then get its text.
closed_streams_spoil_no_file() {
    "$papi" stat -e page-faults --json "$work/counts" --csv - true <&- >&- 2>&-
    "$papi" report --json "$work/merged" "$work/counts" <&- >&- 2>&-
    "$papi" report "$work/merged" | grep page-faults
}

a_pipe_without_a_reader_is_given_up() {
    mkfifo "$work/pipe"
    ! TMPDIR=$work "$papi" stat -e page-faults --json "$work/pipe" true 2>"$work/errors" || fail "it succeeded"
    grep 'nobody reads it' "$work/errors"
    "$papi" report "$work"/papi-* | grep page-faults
}

if with_our_libraries "$scratch/faults/inject" counting 0 | grep ^SKIP >/dev/null; then
    skip the_injection_finds_each_mutation "no call can be made to fail here"
else
    check the_injection_finds_each_mutation the_injection_finds_each_mutation
fi
for name in results_outlast_a_full_output listings_tell_of_a_full_output \
    a_table_that_is_lost_is_a_failure closed_streams_spoil_no_file a_pipe_without_a_reader_is_given_up; do
    check "$name" "$name"
done
