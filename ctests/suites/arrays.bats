# Global Arrays under `papi record`: Debian's static one on two ranks, and a stand-in for a shared one.
source ctests/harness/suite.sh

setup_file() { needs_perf_events; }

papi=$TEST_PREFIX/bin/papi
sources=$PWD/ctests/tools/arrays
cflags=(-O2 -g -Wall -Wextra -Werror -pthread)
ga=(-lga-openmpi -lscalapack-openmpi -llapack -lblas -larmci-openmpi -lgfortran -lm)
mpirun=(on_ranks 2 --mca pml ob1 --mca btl "self,vader")

# table METRICS PROFILE...: the values by step of the program, operation and array. Frames of GA's own
# interface are left out, as is what GA does for itself; any other frame after the step stays.
table() {
    local metric steps='blocking|non_blocking|sparse|own_type|listed|collective|imbalance|exchange|finish'
    for metric in $1; do
        "$papi" report --folded --metric "ga:$metric" "${@:2}" |
            sed -nE "s/;(N?GA_|n?ga_)[A-Za-z0-9_]*//g; s/^(main;(MAIN;|fock;)?|run;main;)?($steps);/ga:$metric \3;/p"
    done | awk '{ value = $NF; sub(/ [0-9]+$/, ""); sums[$0] += value } END { for (path in sums) print path, sums[path] }' |
        LC_ALL=C sort
}

# is_exact NAME FACTOR PROFILE...: it has FACTOR times what NAME.expected says.
is_exact() {
    diff <(awk -v factor="$2" '{ $NF *= factor; print }' "$sources/$1.expected") <(table 'bytes collective one-sided' "${@:3}")
}

# is_between LEAST MOST PATH <TABLE
is_between() {
    grep -F "$3 " | awk -v least="$1" -v most="$2" '{ print; sum += $NF } END { exit !(sum >= least && sum <= most) }'
}

# xargs splits pkg-config's words as a shell would.
find_wrappers() {
    needs pkg-config
    mapfile -t wrappers < <(PKG_CONFIG_LIBDIR=$TEST_PREFIX/lib/pkgconfig pkg-config --libs papi-ga | xargs printf '%s\n')
}

needs_debians_ga() { needs mpirun.openmpi mpicc.openmpi mpif90.openmpi gfortran "$debian_libdir/libga-openmpi.a"; }

# on_two_ranks NAME: records ./NAME.
on_two_ranks() {
    "${mpirun[@]}" "$papi" record --ga-period 1 -o run.json "./$1"
    is_exact "$1" 1 run.json --rank 0
    is_exact "$1" 2 run.json
}

@test "static_in_c" {
    needs_debians_ga
    find_wrappers
    cd "$work"
    mpicc.openmpi "${cflags[@]}" "$sources/traffic.c" -o traffic "${wrappers[@]}" "${ga[@]}"
    on_two_ranks traffic
    table latency run.json | is_between 100000000 60000000000 'imbalance;<ga sync>'
    table latency run.json | is_between 1 60000000000 'non_blocking;<ga wait>'
    "$papi" report --metric ga:bytes run.json run.1.json | grep -E '^ *6,?400 .*<array matrix>$'

    rm run*.json
    diff <("${mpirun[@]}" ./traffic) - <<<'done'
    diff <(ls) - <<<traffic
}

# Here the wrappers come after GA, and the program has a fixed address. GA's headers are not free of warnings.
@test "static_in_fortran" {
    needs_debians_ga
    find_wrappers
    cd "$work"
    mpif90.openmpi "${cflags[@]}" -Wno-unused-parameter -fno-inline -fdefault-integer-8 -no-pie -I/usr/include \
        "$sources/fock.F90" -o fock "${ga[@]}" "${wrappers[@]}"
    on_two_ranks fock
}

# build_client INTEGER [FLAG...]: builds ./client on a shared stand-in.
build_client() {
    cd "$work"
    cc "${cflags[@]}" -DINTEGER="$1" "$sources/stand_in.c" -shared -fPIC -o libga.so
    cc "${cflags[@]}" -DINTEGER="$1" "$sources/client.c" "${@:2}" -o client -L. -lga "-Wl,-rpath,$work"
}

# shared INTEGER [FLAG...]
shared() {
    build_client "$@"
    "$papi" record --ga-period 1 -o run.json ./client 2 100
    is_exact client 1 run.json
}

@test "in_a_plug_in" {
    build_client long -shared -fPIC
    cc "${cflags[@]}" "$sources/host.c" -o host -ldl
    "$papi" record --ga-period 1 -o run.json ./host ./client 2 100
    is_exact client 2 run.json
}

# The loop has two operations, so every tenth would always be the same one. The bounds are 7 standard
# deviations wide.
@test "samples_are_scaled" {
    build_client long
    "$papi" record --ga-period 10 -o run.json ./client 2 25000
    table one-sided run.json | grep exchange | awk '{ sum += $NF } END { print sum; exit sum != 100000 }'
    table bytes run.json | is_between 3720000 4280000 '<array large>'
    table bytes run.json | is_between 1860000 2140000 '<array small>'
}

@test "the_default_period_is_293" {
    build_client long
    "$papi" record -o run.json ./client 3 2930
    table one-sided run.json | grep exchange |
        awk '$NF % 293 { exit } { sum += $NF } END { print sum; exit sum != 3 * 2 * 2930 }'
}

@test "the_preloaded_wrappers_pass_through" {
    build_client long
    diff /dev/null <(LD_PRELOAD=$TEST_PREFIX/lib/papi/libpapi-ga.so ./client 2 100 2>&1 || echo failed)
}

# lacks_the_metrics ARGUMENT...
lacks_the_metrics() {
    "$papi" record -o "$work/run.json" "$@" 2>"$work/messages"
    "$papi" report "$work/run.json" | grep task-clock
    if grep '"ga:' "$work/run.json"; then fail "the profile has metrics of GA"; fi
}

@test "other_programs_lack_the_metrics" {
    lacks_the_metrics true
    if grep -i 'global arrays' "$work/messages"; then fail "nobody asked"; fi
    lacks_the_metrics --ga-period 1 true
    grep 'pkg-config --libs papi-ga' "$work/messages"
}

@test "can_be_turned_off" {
    build_client long
    lacks_the_metrics --ga-period off sh -c './client 1 100 && printenv LD_PRELOAD >preloaded'
    if grep libpapi-ga preloaded; then fail "the wrappers are loaded"; fi
}

@test "wrappers_of_another_version_are_named" {
    cp -r utils/record-preload/arrays "$work"
    sed -i 's/^#define RECORDER_VERSION .*/#define RECORDER_VERSION 999/' "$work/arrays/recorder.h"
    build_client long
    cc "${cflags[@]}" -DPRELOADED -shared -fPIC arrays/wrappers.c -o other.so -ldl
    lacks_the_metrics env LD_PRELOAD="$work/other.so $TEST_PREFIX/lib/papi/libpapi-record.so" ./client 1 100
    grep 'has version 999 of the interface.*link the program again' "$work/messages"
}

@test "bad_periods_are_refused" {
    local period
    for period in 0 -1 1.5 many '' 1000001; do
        if "$papi" record -o "$work/run.json" "--ga-period=$period" touch "$work/ran" 2>"$work/messages"; then
            fail "'$period' was taken"
        fi
        grep 'from 1 to 1000000' "$work/messages"
    done
    [[ ! -e $work/ran ]]
}

@test "each_wrapper_has_its_option" {
    find_wrappers
    diff <(printf '%s\n' "${wrappers[@]}" | sed -n 's/^-Wl,--wrap=/__wrap_/p' | sort) \
        <(nm --extern-only --defined-only "$TEST_PREFIX/lib/libpapi-ga.a" | awk 'NF == 3 { print $3 }' | sort)
}

@test "shared_with_64_bit_integers" { shared long; }
@test "shared_with_32_bit_integers" { shared int; }

@test "both_kinds_of_wrapper_count_once" {
    find_wrappers
    shared long "${wrappers[@]}"
}
