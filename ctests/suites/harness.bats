# The harness itself: a test that fails, hangs or cannot run is never reported as passed.
source ctests/harness/suite.sh

# run_inner BODY [VARIABLE=VALUE...]: runs one test in a bats of its own, and leaves the report in $work/tap.
run_inner() {
    printf '%s\n' 'source ctests/harness/suite.sh' '@''test "it" {' "$1" '}' >"$work/inner.bats"
    timeout 60 env -i PATH="${PATH#"$BATS_LIBEXEC":}" HOME="$work" "${@:2}" "$BATS_ROOT/bin/bats" --tap "$work/inner.bats" \
        >"$work/tap" 3>&- 4>&- || (($? == 1))
}

@test "a_failed_command_is_shown_with_its_variables_and_files" {
    # shellcheck disable=SC2016
    run_inner 'wanted=apples; echo pears >"$work/fruit"; grep -q "$wanted" "$work/fruit"; true'
    grep -x 'not ok 1 inner/it' "$work/tap"
    grep 'expected to succeed: grep -q' "$work/tap"
    grep wanted=apples "$work/tap"
    grep -x '# *pears' "$work/tap"
}

@test "a_test_that_hangs_is_ended" {
    run_inner 'sleep 100' TEST_TIME_LIMIT=1
    grep '^not ok 1 .*timeout' "$work/tap"
    run_inner "sh -c 'trap \"\" TERM; sleep 100'" TEST_TIME_LIMIT=1
    grep '^not ok 1 .*timeout' "$work/tap"
}

@test "a_missing_tool_skips_unless_tools_are_required" {
    run_inner 'needs no-such-tool'
    grep -x 'ok 1 inner/it # skip needs no-such-tool' "$work/tap"
    run_inner 'needs no-such-tool' TEST_REQUIRE_TOOLS=1
    grep '^not ok 1' "$work/tap"
}

@test "only_a_programs_own_pass_is_a_pass" {
    local output
    for output in '' 'PASS ab' 'FAIL a' 'PASS a\nFAIL a: at exit'; do
        run_inner "reports a printf '$output\n'"
        grep '^not ok 1' "$work/tap"
    done
    run_inner "reports a sh -c 'echo PASS a; exit 2'"
    grep '^not ok 1' "$work/tap"
    run_inner 'reports a echo PASS a'
    grep -x 'ok 1 inner/it' "$work/tap"
}

@test "a_wrong_number_under_valgrind_is_no_pass" {
    build_programs
    cc -Ictests/harness -I"$TEST_PREFIX/include" -xc - -xnone "$bin/harness.a" -L"$TEST_PREFIX/lib" -Wl,--no-as-needed -lpapi -ldl \
        -o "$work/program" <<<$'#include "check.h"\nTEST(sum) { CHECK_EQ(1 + 1, 3); }'
    TEST_UNDER_VALGRIND=1 with_our_libraries "$work/program" | grep '^SKIP .*/sum: under valgrind, 1 + 1 is 2'
    if with_our_libraries "$work/program"; then fail "it passed without valgrind"; fi
}
