# shellcheck shell=bash
# What the scripts in ctests/suites share. They run in the repository's root, test the installation
# in $TEST_PREFIX, and print one line for each test: "PASS name", "FAIL name" or "SKIP name: why".
set -euo pipefail
# shellcheck source=ctests/harness/references.sh
source ctests/harness/references.sh

suite=$(basename "$0" .sh)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# check NAME COMMAND...: one test. COMMAND runs in a subshell that ends at the first failure, with an
# empty folder in $work. Its output is shown only if it fails.
check() {
    local name=$suite/$1 work status
    shift
    work=$(mktemp -d -p "$scratch")
    # Bash ignores `set -e` inside a condition, so the status cannot be tested directly.
    set +e
    (set -e; "$@") >"$work.log" 2>&1
    status=$?
    set -e
    if ((status == 0)); then
        echo "PASS $name"
    else
        echo "FAIL $name"
        tail -n 60 "$work.log" | sed 's/^/    /'
    fi
}

# fail WHY: ends the test that `check` runs.
fail() {
    echo "$*"
    exit 1
}

# skip NAME WHY: the machine cannot run this test.
skip() { echo "SKIP $suite/$1: $2"; }

# missing NAME WHAT: the test needs something that could be installed. CI installs everything, so
# there this is a failure.
missing() {
    if [[ -n ${TEST_REQUIRE_TOOLS:-} ]]; then
        echo "FAIL $suite/$1: needs $2"
    else
        skip "$1" "needs $2"
    fi
}

# needs NAME TOOL...: succeeds if every TOOL, a command or an absolute path, is there; otherwise
# reports the test NAME as missing it.
needs() {
    local name=$1 tool
    shift
    for tool in "$@"; do
        if [[ $tool == /* && -e $tool ]] || command -v "$tool" >/dev/null; then continue; fi
        missing "$name" "$tool"
        return 1
    done
}

# check_with "TOOL..." NAME [COMMAND...]: like `check`, if those tools and the suite's `common_tools`
# are there. The command is NAME by default.
common_tools=()
check_with() {
    local tools command=("${@:3}")
    read -ra tools <<<"$1"
    if needs "$2" "${common_tools[@]}" "${tools[@]}"; then check "$2" "${command[@]:-$2}"; fi
}

# with_tracefs COMMAND...: in a mount namespace of its own, so that the machine stays as it is.
with_tracefs() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'test -d "$0/events" || mount -t tracefs none "$0" && exec "$@"' /sys/kernel/tracing "$@"
}

# on_ranks COUNT [OPTION...] COMMAND...: under Open MPI, on this machine, however few its cores.
on_ranks() { timeout 300 mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np "$@"; }

# with_our_libraries COMMAND...
with_our_libraries() { LD_LIBRARY_PATH=$TEST_PREFIX/lib TEST_LIBDIR=$TEST_PREFIX/lib "$@"; }

# build_programs FOLDER [MAKE ARGUMENT...]: builds ctests/FOLDER/*.c into $scratch/FOLDER.
build_programs() { make --silent --no-print-directory -C ctests -j "$(nproc)" OUT="$scratch" "$@"; }

# needs_perf_events NAME: like `needs`, for a kernel that lets this user count at all.
needs_perf_events() {
    local why
    build_programs probes || exit
    why=$(with_our_libraries "$scratch/probes/perf_events") && return
    missing "$1" "${why#needs }"
    return 1
}

# run_programs FOLDER: builds and runs the test programs of ctests/FOLDER on our libraries.
run_programs() {
    build_programs "$1"
    PATH=$TEST_PREFIX/bin:$PATH with_our_libraries ctests/harness/run-programs "$scratch/$1"
}

# commit_the_sources: makes $repository, of the sources as they are now, which may not be committed.
commit_the_sources() {
    repository=$scratch/rpapi-$suite-$$
    # Cargo names its copies after the folder.
    trap 'rm -rf "$scratch" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${repository##*/}"-*' EXIT
    git init --quiet --bare "$repository"
    local git=(git --git-dir="$repository" --work-tree=. -c user.name=test -c user.email=test@invalid -c commit.gpgsign=false)
    "${git[@]}" add .
    "${git[@]}" commit --quiet -m test
}
