# shellcheck shell=bash
# Software-defined events: both our halves together, and each with PAPI's other half.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
strict=(-Wall -Wextra -Werror -I"$TEST_PREFIX/include" -L"$lib")
helpers=(-D_GNU_SOURCE -pthread -Ictests/harness "$scratch/harness.a")
system_libraries=(-lpthread -ldl -lrt -lm)
debian_sde=$debian_libdir/libsde.so.1

build_programs sde sde_pairings LDLIBS=-lsde
with_our_libraries ctests/harness/run-programs "$scratch/sde" "$scratch/sde_pairings"

exported() { nm --dynamic --defined-only "$1" | awk '{ print $3 }' | sort; }
build_solver() { cc "${strict[@]}" -shared -fPIC examples/sde/solver.c -o "$work/libsolver.so" -lsde; }
build_other_release() { cc "${strict[@]}" -shared -fPIC ctests/components/sde_clients/other_release.c -o "$work/libother.so"; }
prints_the_result() { diff <("$@") - <<<'10 steps, residual 0.5'; }

# The harness gives each test a process, whose status valgrind changes on an error or a leak.
life_cycle_is_clean_under_valgrind() {
    with_our_libraries valgrind --quiet --error-exitcode=9 --leak-check=full --fair-sched=yes "$scratch/sde/life_cycle"
}

exports_papis_symbols_and_one_more() {
    diff <(exported "$lib/libsde.so.1") <( (exported "$debian_sde" && echo sde_extension) | sort)
    readelf --dynamic "$lib/libsde.so" | grep -F 'Library soname: [libsde.so.1]'
    if readelf --dynamic "$lib/libsde.so" | grep libpapi; then fail "libsde needs libpapi"; fi
}

the_example_works() {
    build_solver
    cc "${strict[@]}" examples/sde/tool.c -o "$work/tool" "$work/libsolver.so" -lpapi -lsde
    prints_the_result with_our_libraries "$work/tool"
}

a_library_is_listed_without_being_run() {
    build_solver
    (cd "$work" && "$TEST_PREFIX/bin/papi_native_avail" -sde libsolver.so) >"$work/listing"
    grep -A1 -F '| sde:::solver::steps ' "$work/listing" | grep -F 'Iterations of the solver'
    if "$TEST_PREFIX/bin/papi_native_avail" -sde "$lib/libsde.so.1" 2>"$work/error"; then fail "listed nothing"; fi
    grep -F 'no papi_sde_hook_list_events' "$work/error"
}

a_producer_may_be_loaded_late_and_privately() {
    build_solver
    cc "${strict[@]}" ctests/components/sde_clients/host.c -o "$work/host" "${helpers[@]}" -lpapi -ldl
    with_our_libraries "$work/host" "$work/libsolver.so"
}

a_libsde_of_another_release_is_refused_with_the_reason() {
    build_other_release
    with_our_libraries env LD_PRELOAD="$work/libother.so" "$TEST_PREFIX/bin/papi_component_avail" |
        grep -F 'libsde is of another release of rpapi (interface version 9999, not'
}

# links_statically LINKER_ARGUMENT...: the tests of overflow need both halves to find each other.
links_statically() {
    cc "${strict[@]}" ctests/components/sde_pairings/our_libpapi.c -o "$work/tests" "${helpers[@]}" "$@" "${system_libraries[@]}"
    LD_LIBRARY_PATH=$lib "$work/tests"
}

builds_with_pkg_config() {
    PKG_CONFIG_LIBDIR=$lib/pkgconfig pkg-config --cflags --libs papi sde | xargs cc examples/sde/*.c -o "$work/tool"
    prints_the_result with_our_libraries "$work/tool"
}

builds_with_cmake() {
    cmake -S examples/sde -B "$work" -DCMAKE_PREFIX_PATH="$TEST_PREFIX"
    MAKEFLAGS='' cmake --build "$work"
    prints_the_result "$work/tool"
    prints_the_result "$work/static_tool"
}

works_from_cxx() {
    for standard in c++11 c++20; do
        c++ -std=$standard -pedantic "${strict[@]}" ctests/components/sde_clients/producer.cpp -o "$work/producer" -lpapi -lsde
        with_our_libraries "$work/producer"
    done
}

works_from_fortran() {
    cc "${strict[@]}" -D_GNU_SOURCE -Ictests/harness -c ctests/components/sde_clients/value.c -o "$work/value.o"
    gfortran -std=f2003 "${strict[@]}" -J"$work" -c "$TEST_PREFIX/include/sde_F.F90" -o "$work/sde_F.o"
    gfortran -std=f2008 "${strict[@]}" -J"$work" ctests/components/sde_clients/producer.F90 "$work"/*.o -o "$work/producer" \
        "$scratch/harness.a" -lpapi -lsde
    with_our_libraries "$work/producer"
}

# Without libsde the crate stands in for it, and with libsde it hands its events over.
works_from_rust() {
    "${CARGO:-cargo}" build --quiet -p rpapi-sde-producer --example solver
    local solver
    solver=$(realpath "${CARGO_TARGET_DIR:-target}/debug/examples/libsolver.so")
    cc "${strict[@]}" examples/sde/tool.c -o "$work/alone" "$solver" -lpapi
    prints_the_result with_our_libraries "$work/alone"
    cc "${strict[@]}" examples/sde/tool.c -o "$work/with_libsde" -Wl,--no-as-needed -lsde "$solver" -lpapi
    prints_the_result with_our_libraries "$work/with_libsde"
    "$TEST_PREFIX/bin/papi_native_avail" -sde "$solver" | grep -F '| sde:::solver::steps '
    build_other_release
    if with_our_libraries env LD_PRELOAD="$work/libother.so" "$work/alone" 2>"$work/error"; then fail "it counted"; fi
    grep -F "solver: the process's libsde is of another release" "$work/error"
}

check works_from_rust works_from_rust
check the_example_works the_example_works
check a_library_is_listed_without_being_run a_library_is_listed_without_being_run
check a_producer_may_be_loaded_late_and_privately a_producer_may_be_loaded_late_and_privately
check a_libsde_of_another_release_is_refused_with_the_reason a_libsde_of_another_release_is_refused_with_the_reason
check static/whole_program links_statically -static -lpapi -lsde
check static/libsde_alone links_statically "$lib/libsde.a" -lpapi
check static/libpapi_alone links_statically "$lib/libpapi.a" -lsde
check_with "$debian_libdir/libsde.a" static/with_papis_libsde links_statically -static -lpapi "$debian_libdir/libsde.a"
check_with valgrind life_cycle_is_clean_under_valgrind
check_with "$debian_sde" exports_papis_symbols_and_one_more
check_with pkg-config builds_with_pkg_config
check_with cmake builds_with_cmake
check_with c++ works_from_cxx
check_with gfortran works_from_fortran

# From here on, programs are built against Debian's PAPI.
needs pairings "$debian_papi" "$debian_sde" /usr/include/sde_lib.h "$debian_examples/components/sde" || exit 0
debian=$scratch/debian
build_programs sde_pairings OUT="$debian" PAPI_CFLAGS= PAPI_LIBS='-lpapi -lsde'
make --silent --no-print-directory -C ctests/compatibility/upstream -j "$(nproc)" OUT="$debian" sde
mapfile -t upstream_tests < <(cd "$debian/tests" && printf '%s\n' sde/*)

# pairing NAME LIBPAPI LIBSDE [PROGRAM]: PAPI's own tests, and ours in PROGRAM, on these two libraries.
pairing() {
    local libdir=$scratch/$1
    mkdir "$libdir"
    cp -L "$2" "$3" "$libdir"
    {
        ctests/compatibility/upstream/run-tests "$libdir" "$debian/tests" "${upstream_tests[@]}"
        [[ -z ${4:-} ]] || LD_LIBRARY_PATH=$libdir TEST_LIBDIR=$libdir "$debian/sde_pairings/$4" || (($? == 1))
    } | sed -E "s,^(PASS|FAIL|SKIP) ,&sde/$1/,"
}

pairing both_ours "$lib/libpapi.so.7.0" "$lib/libsde.so.1"
pairing papis_libsde "$lib/libpapi.so.7.0" "$debian_sde" our_libpapi
pairing papis_libpapi "$debian_papi" "$lib/libsde.so.1" our_libsde
# This one holds its lock while it calls libpapi.
if needs papis_libsde_7.2 "$papi_72/lib/libsde.so.1"; then
    pairing papis_libsde_7.2 "$lib/libpapi.so.7.0" "$papi_72/lib/libsde.so.1" our_libpapi
fi

links_into_papis_archive() {
    cc ctests/components/sde_pairings/our_libsde.c -o "$work/tests" -D_GNU_SOURCE -pthread -Ictests/harness "$debian/harness.a" \
        "$debian_libdir/libpapi.a" "$lib/libsde.a" -l:libpfm.so.4 "${system_libraries[@]}"
    "$work/tests"
}
check static/with_papis_libpapi links_into_papis_archive
