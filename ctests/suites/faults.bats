# Failing system calls, real limits and full disks. TEST_FAULTS is the most points to try in a
# scenario; with 0 it tries all.
source ctests/harness/suite.sh

export TEST_FAULTS=${TEST_FAULTS:-30} TEST_WORKLOAD=$scratch/workload
papi=$TEST_PREFIX/bin/papi
((TEST_FAULTS == 30)) || time_limit 7200

compile() { cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -g -Ictests/harness -I"$TEST_PREFIX/include" "$@"; }
libraries=("$bin/harness.a" -L"$TEST_PREFIX/lib" -lpapi -lsde -ldl)

setup_file() {
    needs_perf_events
    mkdir "$bin/faults"
    compile ctests/library/faults/programs/workload.c -o "$TEST_WORKLOAD"
    for program in exhaustion heap; do
        compile "ctests/library/faults/programs/$program.c" -o "$bin/faults/$program" "${libraries[@]}"
    done
    compile ctests/library/faults/*.c -o "$bin/faults/inject" "${libraries[@]}"
}

programs_tests() { tests_in ctests/library/faults/programs/*.c | sed 's/^programs/faults/'; }
add_tests c_test programs_tests

scenario() { reports "faults/$1" with_our_libraries "$bin/faults/inject" "$1"; }
add_tests scenario sed -n 's/^SCENARIO(\(\w*\),.*/\1/p' ctests/library/faults/*.c

@test "the_injection_finds_each_mutation" {
    if with_our_libraries "$bin/faults/inject" counting 0 | grep ^SKIP; then skip "no call can be made to fail here"; fi
    compile -shared -fPIC ctests/library/faults/programs/mutant.c -o "$work/mutant.so" -ldl
    ulimit -c 0
    for mutation in hides remembers leaks crashes; do
        TEST_FAULTS=0 MUTATION=$mutation LD_PRELOAD=$work/mutant.so \
            with_our_libraries "$bin/faults/inject" counting >"$work/$mutation" || true
        grep '^    point [0-9]' "$work/$mutation" || fail "it missed '$mutation'"
    done
}

# is_refused_by_a_full_output WORD...: papi says so and fails.
is_refused_by_a_full_output() {
    ! TMPDIR=$work "$papi" "$@" >/dev/full 2>"$work/errors" || fail "papi $* succeeded"
    grep 'No space left' "$work/errors"
}

@test "results_outlast_a_full_output" {
    is_refused_by_a_full_output stat -q -e page-faults --json - true
    is_refused_by_a_full_output record -e page-faults -o - true
    local file rescued=("$work"/papi-*)
    ((${#rescued[@]} == 2)) || fail "rescued: ${rescued[*]}"
    for file in "${rescued[@]}"; do
        "$papi" report "$file"
        is_refused_by_a_full_output report "$file"
    done
}

@test "listings_tell_of_a_full_output" {
    is_refused_by_a_full_output --help
    is_refused_by_a_full_output list page-faults
    is_refused_by_a_full_output papi_mem_info
}

@test "a_table_that_is_lost_is_a_failure" {
    local status=0
    "$papi" stat -e page-faults true 2>/dev/full || status=$?
    ((status == 125)) || fail "status $status"
}

# A file of ours must not take the number of a closed stream, and then get its text.
@test "closed_streams_spoil_no_file" {
    "$papi" stat -e page-faults --json "$work/counts" --csv - true <&- >&- 2>&-
    "$papi" report --json "$work/merged" "$work/counts" <&- >&- 2>&-
    "$papi" report "$work/merged" | grep page-faults
}

@test "a_pipe_without_a_reader_is_given_up" {
    mkfifo "$work/pipe"
    ! TMPDIR=$work "$papi" stat -e page-faults --json "$work/pipe" true 2>"$work/errors" || fail "it succeeded"
    grep 'no process is reading from it' "$work/errors"
    "$papi" report "$work"/papi-* | grep page-faults
}
