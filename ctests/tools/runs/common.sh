# shellcheck shell=bash disable=SC2034,SC2154
# What the suites `runs` and `slurm` share. They work in the test's folder.

papi=$TEST_PREFIX/bin/papi
sources=$PWD/ctests/tools/runs
export PAPI_EVENTS=perf::PAGE-FAULTS

# build COMPILER SOURCE PROGRAM [FLAG...]
build() {
    "$1" -D_GNU_SOURCE -pthread -Wall -Wextra -Werror "$sources/$2" -o "$scratch/$3" "${@:4}" \
        -I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" "-Wl,-rpath,$TEST_PREFIX/lib" -lpapi -lsde
}

# total REGION COLUMN ARGUMENT...: of `papi report`. It is inclusive, unless $scope says otherwise.
total() {
    "$papi" report "${@:3}" --csv | tr -d '"' |
        awk -F , -v name="$1" -v column="$2" -v scope="${scope:-inclusive}" '$4 == name && $5 == column && $7 == scope { print $9 }'
}

# is VALUE LEAST [MOST]: the others are expressions of awk.
is() { awk -v value="$1" "BEGIN { exit !(value != \"\" && value >= $2 && value <= ${3:-$2}) }" || fail "'$1' is not $2${3:+ to $3}"; }

# has_work RANKS ARGUMENT...: `papi report` shows the regions of so many ranks of ending.c, and misses none.
has_work() {
    "$papi" report "${@:2}" >shown
    grep -E "(^|: )$1 ranks?," shown
    finds_nothing 'no report of rank' shown
    is "$(total work calls "${@:2}")" "3 * $1"
    is "$(total work perf::PAGE-FAULTS "${@:2}")" "300 * $1" "330 * $1"
}

# await COMMAND...: for up to a minute.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "waited in vain for: $*"
        sleep 0.1
    done
}

# are_ready COUNT: so many of ending.c wait.
are_ready() { [[ -e ready && $(wc -l <ready) -ge $1 ]]; }
