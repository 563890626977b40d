# Software-defined events: both our halves together, and each with PAPI's other half.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
strict=(-Wall -Wextra -Werror -I"$TEST_PREFIX/include" -L"$lib")
helpers=(-D_GNU_SOURCE -pthread -Ictests/harness "$bin/harness.a")
system_libraries=(-lpthread -ldl -lrt -lm)
debian_sde=$debian_libdir/libsde.so.1

setup_file() {
    build_c_tests sde LDLIBS=-lsde
    build_c_tests sde_pairings LDLIBS=-lsde
}
add_tests c_test c_tests sde sde_pairings

exported() { nm --dynamic --defined-only "$1" | awk '{ print $3 }' | sort; }
build_solver() { cc "${strict[@]}" -shared -fPIC examples/sde/solver.c -o "$work/libsolver.so" -lsde; }
build_other_release() { cc "${strict[@]}" -shared -fPIC ctests/components/sde_clients/other_release.c -o "$work/libother.so"; }
prints_the_result() { diff <("$@") - <<<'10 steps, residual 0.5'; }

# The harness gives each test a process, whose status valgrind changes on an error or a leak.
@test "life_cycle_is_clean_under_valgrind" {
    needs valgrind
    with_our_libraries valgrind --quiet --error-exitcode=9 --leak-check=full --fair-sched=yes "$bin/sde/life_cycle"
}

@test "exports_papis_symbols_and_one_more" {
    needs "$debian_sde"
    diff <(exported "$lib/libsde.so.1") <( (exported "$debian_sde" && echo sde_extension) | sort)
    readelf --dynamic "$lib/libsde.so" | grep -F 'Library soname: [libsde.so.1]'
    if readelf --dynamic "$lib/libsde.so" | grep libpapi; then fail "libsde needs libpapi"; fi
}

@test "the_example_works" {
    build_solver
    cc "${strict[@]}" examples/sde/tool.c -o "$work/tool" "$work/libsolver.so" -lpapi -lsde
    prints_the_result with_our_libraries "$work/tool"
}

@test "a_library_is_listed_without_being_run" {
    build_solver
    (cd "$work" && "$TEST_PREFIX/bin/papi_native_avail" -sde libsolver.so) >"$work/listing"
    grep -A1 -F '| sde:::solver::steps ' "$work/listing" | grep -F 'Iterations of the solver'
    if "$TEST_PREFIX/bin/papi_native_avail" -sde "$lib/libsde.so.1" 2>"$work/error"; then fail "listed nothing"; fi
    grep -F 'no papi_sde_hook_list_events' "$work/error"
}

@test "a_producer_may_be_loaded_late_and_privately" {
    build_solver
    cc "${strict[@]}" ctests/components/sde_clients/host.c -o "$work/host" "${helpers[@]}" -lpapi -ldl
    with_our_libraries "$work/host" "$work/libsolver.so"
}

@test "a_libsde_of_another_release_is_refused_with_the_reason" {
    build_other_release
    with_our_libraries env LD_PRELOAD="$work/libother.so" "$TEST_PREFIX/bin/papi_component_avail" |
        grep -F 'libsde is of another release of rpapi (interface version 9999, not'
}

# links_statically LINKER_ARGUMENT...: the tests of overflow need both halves to find each other.
links_statically() {
    cc "${strict[@]}" ctests/components/sde_pairings/our_libpapi.c -o "$work/tests" "${helpers[@]}" "$@" "${system_libraries[@]}"
    LD_LIBRARY_PATH=$lib "$work/tests"
}

@test "builds_with_pkg_config" {
    needs pkg-config
    PKG_CONFIG_LIBDIR=$lib/pkgconfig pkg-config --cflags --libs papi sde | xargs cc examples/sde/*.c -o "$work/tool"
    prints_the_result with_our_libraries "$work/tool"
}

@test "builds_with_cmake" {
    needs cmake
    cmake -S examples/sde -B "$work" -DCMAKE_PREFIX_PATH="$TEST_PREFIX"
    MAKEFLAGS='' cmake --build "$work"
    prints_the_result "$work/tool"
    prints_the_result "$work/static_tool"
}

@test "works_from_cxx" {
    needs c++
    for standard in c++11 c++20; do
        c++ -std=$standard -pedantic "${strict[@]}" ctests/components/sde_clients/producer.cpp -o "$work/producer" -lpapi -lsde
        with_our_libraries "$work/producer"
    done
}

@test "works_from_fortran" {
    needs gfortran
    cc "${strict[@]}" -D_GNU_SOURCE -Ictests/harness -c ctests/components/sde_clients/value.c -o "$work/value.o"
    gfortran -std=f2003 "${strict[@]}" -J"$work" -c "$TEST_PREFIX/include/sde_F.F90" -o "$work/sde_F.o"
    gfortran -std=f2008 "${strict[@]}" -J"$work" ctests/components/sde_clients/producer.F90 "$work"/*.o -o "$work/producer" \
        "$bin/harness.a" -lpapi -lsde
    with_our_libraries "$work/producer"
}

# Without libsde the crate stands in for it, and with libsde it hands its events over.
@test "works_from_rust" {
    "${CARGO:-cargo}" build --quiet -p rpapi-sde-producer --example solver
    local solver
    solver=$(realpath "${CARGO_TARGET_DIR:-target}/debug/examples/libsolver.so")
    # Debian's rustc gives it a soname, by which the loader then searches.
    local link=("$solver" "-Wl,-rpath,${solver%/*}" -lpapi)
    cc "${strict[@]}" examples/sde/tool.c -o "$work/alone" "${link[@]}"
    prints_the_result with_our_libraries "$work/alone"
    cc "${strict[@]}" examples/sde/tool.c -o "$work/with_libsde" -Wl,--no-as-needed -lsde "${link[@]}"
    prints_the_result with_our_libraries "$work/with_libsde"
    "$TEST_PREFIX/bin/papi_native_avail" -sde "$solver" | grep -F '| sde:::solver::steps '
    build_other_release
    if with_our_libraries env LD_PRELOAD="$work/libother.so" "$work/alone" 2>"$work/error"; then fail "it counted"; fi
    grep -F "solver: the process's libsde is of another release" "$work/error"
}

@test "static/whole_program" { links_statically -static -lpapi -lsde; }
@test "static/libsde_alone" { links_statically "$lib/libsde.a" -lpapi; }
@test "static/libpapi_alone" { links_statically "$lib/libpapi.a" -lsde; }

@test "static/with_papis_libsde" {
    needs "$debian_libdir/libsde.a"
    links_statically -static -lpapi "$debian_libdir/libsde.a"
}

# From here on, programs are built against Debian's PAPI.
debian=$scratch/debian
needs_debians_sde() {
    needs "$debian_papi" "$debian_sde" /usr/include/sde_lib.h "$debian_examples/components/sde"
    once build_our_tests
}
build_our_tests() { make_programs sde_pairings OUT="$debian" PAPI_CFLAGS= PAPI_LIBS='-lpapi -lsde'; }
build_papis_tests() { build_upstream_tests sde OUT="$debian"; }

# pairing_tests PAIRING [PROGRAM]: PAPI's own tests, and ours in PROGRAM.
pairing_tests() {
    {
        upstream_tests sde
        [[ -z ${2:-} ]] || tests_in "ctests/components/sde_pairings/$2.c"
    } | sed "s,^,$1/,"
}

# on_a_pairing PAIRING/TEST
on_a_pairing() {
    local libpapi=$lib/libpapi.so.7.0 libsde=$lib/libsde.so.1 libdir=$work/lib test=${1#*/}
    case ${1%%/*} in
    papis_libpapi) libpapi=$debian_papi ;;
    papis_libsde) libsde=$debian_sde ;;
    # This one holds its lock while it calls libpapi.
    papis_libsde_7.2) libsde=$papi_72/lib/libsde.so.1 ;;
    esac
    needs_debians_sde
    needs "$libsde"
    mkdir "$libdir"
    cp -L "$libpapi" "$libsde" "$libdir"
    if [[ $test == upstream/* ]]; then
        once build_papis_tests
        reports "$test" ctests/compatibility/upstream/run-tests "$libdir" "$debian/tests" "${test#*/}"
    else
        reports "$test" env LD_LIBRARY_PATH="$libdir" TEST_LIBDIR="$libdir" "$debian/${test%/*}" "${test##*/}"
    fi
}

add_tests on_a_pairing pairing_tests both_ours
add_tests on_a_pairing pairing_tests papis_libsde our_libpapi
add_tests on_a_pairing pairing_tests papis_libpapi our_libsde
add_tests on_a_pairing pairing_tests papis_libsde_7.2 our_libpapi

@test "static/with_papis_libpapi" {
    needs_debians_sde
    cc ctests/components/sde_pairings/our_libsde.c -o "$work/tests" -D_GNU_SOURCE -pthread -Ictests/harness "$debian/harness.a" \
        "$debian_libdir/libpapi.a" "$lib/libsde.a" -l:libpfm.so.4 "${system_libraries[@]}"
    "$work/tests"
}
