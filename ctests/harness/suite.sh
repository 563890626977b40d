# shellcheck shell=bash
# What the bats files in ctests/suites share. They run in the repository's root, and test the installation in
# $TEST_PREFIX. Bats reads a file again for each of its tests, so work belongs in setup_file or in `once`.
set -euo pipefail
# shellcheck source=ctests/harness/references.sh
source ctests/harness/references.sh

export TEST_PREFIX=${TEST_PREFIX:-build/stage}
[[ $TEST_PREFIX == /* ]] || TEST_PREFIX=$PWD/$TEST_PREFIX
suite=${BATS_TEST_FILENAME##*/}
suite=${suite%.bats}
unset DEBUGINFOD_URLS
export BATS_TEST_NAME_PREFIX=$suite/

# Folders of the test, of the suite, and of the C programs that all suites share. While bats only lists tests there are none.
scratch=${BATS_FILE_TMPDIR:-/nonexistent}
work=${BATS_TEST_TMPDIR:-$scratch}
bin=${BATS_SUITE_TMPDIR:-/nonexistent}

# time_limit SECONDS: for each test of the suite.
time_limit() { export BATS_TEST_TIMEOUT=${TEST_TIME_LIMIT:-$1}; }
time_limit 600

# Bats would keep these folders to the end of the run.
teardown() { rm -rf "$work"; }
teardown_file() { rm -rf "$scratch" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${repository##*/}"-*; }

# When a command fails, bats 1.13 has lost the number of its timer's process by the time that it would end it, and then
# waits for the time limit. So the function below ends the timer, and this keeps `set -u` from stopping the report.
BATS_killer_pid=

# Bats's timer calls this at the time limit. Its own version sends only SIGTERM, which a hung program may not take.
bats_kill_processes_of() {
    local child_pids
    bats_find_processes_of "$1"
    kill -TERM "${child_pids[@]}" 2>/dev/null || true
    sleep 3
    kill -KILL "${child_pids[@]:1}" 2>/dev/null || true
}

# Bats calls this when a command fails, and itself names the line. This adds what the command looked for, and in what.
bats::on_failure() {
    local failed=$BASH_COMMAND variable file
    # In a subshell the output may be a test's data.
    ((BASH_SUBSHELL == 0)) || return 0
    kill "$BATS_killer_pid" 2>/dev/null || true
    echo "expected to succeed: $failed"
    for variable in $(grep -oE '\$\{?[a-z][a-z_0-9]*' <<<"$failed" | tr -d '{$' | sort -u); do
        echo "    $variable=${!variable:-}"
    done
    while read -r file; do
        echo "the end of ${file##*/}:"
        tail -n 15 "$file" | cut -c 1-200 | sed 's/^/    /'
    done < <(find "$work" -maxdepth 1 -type f -size -1000k -exec grep -Il . {} + | head -n 6)
}

# fail WHY
fail() {
    echo "$*" >&2
    exit 1
}

# finds_nothing GREP_ARGUMENT...: unlike `! grep`, this ends the test, and also if the file is absent.
finds_nothing() {
    local status=0
    grep "$@" || status=$?
    ((status == 1)) || fail "expected no match from: grep $*"
}

# missing WHAT: skips for lack of something that could be installed. CI installs everything, so there it fails.
missing() {
    [[ -z ${TEST_REQUIRE_TOOLS:-} ]] || fail "needs $1"
    skip "needs $1"
}

# needs TOOL...: each is a command or an absolute path. In setup_file, this holds for the whole suite.
needs() {
    local tool
    for tool in "$@"; do
        [[ $tool == /* && -e $tool ]] || command -v "$tool" >/dev/null || missing "$tool"
    done
}

# Like `needs`, for a kernel that lets this user count at all.
needs_perf_events() {
    local why
    once build_programs probes
    why=$(with_our_libraries "$bin/probes/perf_events") || missing "${why#needs }"
}

# Debian 12's cargo-web was built for a newer libgit2 than it runs with, and fails on any git dependency.
needs_cargo_with_git() {
    needs git
    [[ $("${CARGO:-cargo}" -vV) != *'libgit2: 1.5.'*system* ]] || missing "a cargo that can fetch from git"
}

# once COMMAND...: prepares what several tests of a suite need, so that each also runs alone. COMMAND must not skip.
once() {
    local mark="$*" folder=$PWD
    mark=$scratch/.once-${mark//\//_}
    [[ ! -e $mark.done ]] || return 0
    [[ ! -e $mark ]] || fail "$* has failed in an earlier test"
    : >"$mark"
    "$@"
    : >"$mark.done"
    cd "$folder"
}

# add_tests FUNCTION COMMAND...: for each name that COMMAND prints, adds a test that calls FUNCTION with it.
add_tests() {
    local name names
    if [[ -z ${BATS_FILE_TMPDIR:-} ]]; then
        # Bats's tracing of each command would make the listing take many seconds.
        trap - DEBUG
        names=$("${@:2}")
        [[ -n $names ]] || fail "${*:2} lists no tests"
        while read -r name; do bats_test_function --description "${name#"$suite"/}" -- "$1" "$name"; done <<<"$names"
    elif [[ ${BATS_TEST_NAME:-} == "$1 "* ]]; then
        # One test is about to run, and the others need not be listed again.
        eval "set -- $BATS_TEST_NAME"
        bats_test_function --description "${2#"$suite"/}" -- "$@"
    fi
}

# as_reported LOG NAME: programs, here or on a guest, print "PASS NAME", "SKIP NAME: why" or "FAIL NAME", and
# details in indented lines. This ends the test as LOG says.
as_reported() {
    local report
    report=$(awk -v name="$2" '!/^    / { found = /^(PASS|FAIL|SKIP) / && ($2 == name || $2 == name ":") } found' "$1")
    case $report in
    '') fail "expected a result for $2, but the output ends:"$'\n'"$(tail -n 20 "$1")" ;;
    FAIL* | *$'\n'FAIL*) fail "$report" ;;
    SKIP*) skip "${report#*: }" ;;
    "PASS $2: "*) echo "# ${report#*: }" >&3 ;;
    esac
}

# reports NAME COMMAND...: COMMAND runs one such test, without bats's descriptors.
reports() {
    local status=0
    "${@:2}" >"$work/report" 2>&1 3>&- 4>&- || status=$?
    ((status <= 1)) || fail "$(<"$work/report")"$'\n'"expected status 0 or 1, not $status"
    as_reported "$work/report" "$1"
}

# passes_or_skips COMMAND...: it skips with status 77, after a line that says why. The output is left in $work/log.
passes_or_skips() {
    local status=0
    "$@" >"$work/log" 2>&1 3>&- 4>&- || status=$?
    ((status != 77)) || skip "$(tail -n 1 "$work/log")"
    ((status == 0)) || fail "$(<"$work/log")"$'\n'"expected status 0, not $status"
}

# with_tracefs COMMAND...: in a mount namespace of its own, so that the machine stays as it is.
with_tracefs() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'test -d "$0/events" || mount -t tracefs none "$0" && exec "$@"' /sys/kernel/tracing "$@"
}

# on_ranks COUNT [OPTION...] COMMAND...: under Open MPI, on this machine, however few its cores.
on_ranks() { timeout 300 mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np "$@"; }

# Lets another user reach the tests' folders.
open_the_folders() { chmod go+x "$BATS_RUN_TMPDIR" "${scratch%/*}" "${work%/*}" "$scratch" "$work" "$bin"; }

# with_our_libraries COMMAND...: and with those in the suite's $more_libraries.
with_our_libraries() { LD_LIBRARY_PATH=$TEST_PREFIX/lib${more_libraries:+:$more_libraries} TEST_LIBDIR=$TEST_PREFIX/lib "$@"; }

# make_programs MAKE_ARGUMENT...
make_programs() { make --silent --no-print-directory -C ctests -j "$(nproc)" "$@"; }

# build_programs [FOLDER... MAKE_ARGUMENT...]: builds $bin/harness.a, and the programs of each FOLDER into $bin/FOLDER.
build_programs() {
    {
        flock 9
        make_programs OUT="$bin" "$bin/harness.a"
        (($# == 0)) || make_programs OUT="$bin" "$@"
    } 9>"$bin/lock"
}

# tests_in FILE...: prints FOLDER/PROGRAM/TEST for each test in these C files. No build is needed to list them.
tests_in() {
    awk -F '[(,)]' '/^(TEST|REFUSAL)\(/ { n = split(FILENAME, path, "[/.]"); print path[n - 2] "/" path[n - 1] "/" $2 }' "$@"
}

# c_tests FOLDER...
c_tests() {
    local folder
    for folder in "$@"; do tests_in ctests/*/"$folder"/*.c; done
}

# build_c_tests FOLDER [MAKE_ARGUMENT...]: also checks that `c_tests` overlooks none.
build_c_tests() {
    local program
    build_programs "$@"
    diff <(c_tests "$1" | sort) <(for program in "$bin/$1"/*; do with_our_libraries "$program" --list; done | sort) ||
        fail "each test must begin a line with TEST(, outside any #if"
}

# c_test FOLDER/PROGRAM/TEST
c_test() {
    PATH=$TEST_PREFIX/bin:$PATH reports "$1" \
        with_our_libraries ${TEST_MEMCHECK:+ctests/harness/run-under-valgrind} "$bin/${1%/*}" "${1##*/}"
}

# chosen COMMAND...: those of the tests that it lists which ctests/run was asked for. If that is none, another
# test wants their results, so it is all.
chosen() {
    local names
    names=$("$@")
    grep -E -- "${TEST_FILTER:-}" <<<"$names" || echo "$names"
}

# Turns names of C tests into a script for a guest, which starts each program once.
as_guest_script() {
    awk -F / '
        function end() { if (last) print " || [ $? = 1 ] || echo FAIL " last ": the program ended abnormally" }
        $1 "/" $2 != program { end(); program = $1 "/" $2; printf "%s", program }
        { printf " %s", $3; last = $0 }
        END { end() }'
}

# upstream_tests host|guest|x86|sde: those of PAPI's own tests that run there.
upstream_tests() { sed -n 's,^[^#],upstream/&,p' "ctests/compatibility/upstream/$1.txt"; }

# build_upstream_tests LIST MAKE_ARGUMENT...: builds the chosen ones, and leaves their names in `upstream`.
build_upstream_tests() {
    upstream=$(chosen upstream_tests "$1" | cut -d / -f 2- | paste -sd ' ')
    make --silent --no-print-directory -C ctests/compatibility/upstream -j "$(nproc)" TESTS="$upstream" "${@:2}"
}

# commit_the_sources: makes $repository, of the sources as they are now, which may not be committed. Cargo names
# its copies after the folder.
repository=$scratch/rpapi-$suite-${BATS_RUN_TMPDIR##*-}
commit_the_sources() {
    git init --quiet --bare "$repository"
    local git=(git --git-dir="$repository" --work-tree=. -c user.name=test -c user.email=test@invalid -c commit.gpgsign=false)
    "${git[@]}" add .
    "${git[@]}" commit --quiet -m test
}
