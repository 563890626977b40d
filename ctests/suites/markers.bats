# shellcheck disable=SC2030,SC2031 # A test changes these variables only for itself.
# Regions and in-process events under papi stat, from each kind of marker; and papi_instrumentation.h.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
sources=$PWD/ctests/tools/markers
likwid_h=/usr/include/likwid-marker.h
nvtx_h=$nvtx/nvidia/cu13/include/nvtx3/nvToolsExt.h
strict=(-Wall -Wextra -Werror)
with_papi=(-I"$TEST_PREFIX/include" -L"$lib" "-Wl,-rpath,$lib" -lpapi)
with_archive=(-I"$TEST_PREFIX/include" "$lib/libpapi.a" -ldl -lrt -lm)
with_likwid=(-DLIKWID_PERFMON -llikwid)
with_nvtx=(-DNVTX -isystem "${nvtx_h%/*/*}" -ldl)
events=page-faults
papi=("$TEST_PREFIX/bin/papi")

setup() {
    ulimit -c 0
    needs python3
    [[ $BATS_TEST_DESCRIPTION == markers_sent_nowhere_leave_no_code ]] || needs_perf_events
}

# build SOURCE ARGUMENT...: makes ./program in the test's folder.
build() {
    cd "$work"
    cc -D_GNU_SOURCE -pthread "${strict[@]}" "$sources/$1" "${@:2}" -o program
}

# regions_of COMMAND...: prints them as regions.py does, and then any failure.
regions_of() {
    local status=0
    "${papi[@]}" stat -e "$events" --json report.json -- "$@" >&2 || status=$?
    python3 "$sources/regions.py" report.json
    ((status == 0)) || echo "status $status"
}

# has_regions COMMAND...: they are those on standard input.
has_regions() { diff - <(regions_of "$@"); }

has_known_regions() {
    has_regions "$@" <<END
0.0 outer 1 700
0.0 outer/inner 3 600
0.0 forking 1 0
0.1 worker 1 300
1.0 child 1 400
END
    [[ ! -e papi_hl_output ]] || fail "PAPI's report was written too"
}

# known ARGUMENT...: of the compiler.
known() {
    build known.c "$@"
    has_known_regions ./program
}

@test "through_a_shell_and_a_path_with_spaces" {
    build known.c "${with_papi[@]}"
    mkdir -p "a b/bin" && cp "${papi[0]}" "a b/bin" && ln -s "$lib" "a b/lib"
    papi=("$work/a b/bin/papi")
    has_known_regions sh -c '/bin/true && ./program'
}

# By its first region, a program may have changed its root or its user.
@test "an_installation_that_is_out_of_reach_after_the_start" {
    cd "$work"
    mkdir -p copy/{bin,lib} && cp "${papi[0]}" copy/bin && cp -r "$lib/papi" copy/lib
    echo 'int unlink(const char *);
        __attribute__((constructor)) static void hide(void) { unlink("copy/lib/papi/libpapi-stat.so"); }' >hide.c
    build known.c hide.c "${with_papi[@]}"
    papi=("$work/copy/bin/papi")
    has_known_regions ./program
    [[ ! -e copy/lib/papi/libpapi-stat.so ]]
}

# The program asks for a release that the machine lacks, and cannot start by itself.
@test "likwid_that_is_not_installed" {
    needs "$likwid_h"
    cd "$work"
    printf 'void likwid_marker%sRegion(void) {}\n' Start Stop |
        cc -shared -fPIC -xc - -Wl,-soname,liblikwid.so.5.0 -o liblikwid.so
    build known.c -L. "${with_likwid[@]}"
    if ./program; then fail "LIKWID 5.0 is installed"; fi
    has_known_regions ./program
}

# The program uses more of LIKWID than the stand-in has.
@test "likwid_in_the_run_path_is_not_hidden" {
    cd "$work"
    mkdir own
    cc -shared -fPIC -xc - -Wl,-soname,liblikwid.so.5.0 -o own/liblikwid.so.5.0 <<<'int topology_init(void) { return 0; }'
    # shellcheck disable=SC2016
    cc -xc - -xnone own/liblikwid.so.5.0 -Wl,--enable-new-dtags,-rpath,'$ORIGIN/own' -o program \
        <<<'int topology_init(void); int main(void) { return topology_init(); }'
    "${papi[@]}" stat -q ./program
}

@test "likwid_overlaps_resets_and_answers" {
    needs "$likwid_h"
    build likwid.c "${with_likwid[@]}"
    has_regions ./program <<END
0.0 first 1 300
0.0 second 1 600
0.0 warm 2 400
lost 1 ends that matched no open region
END
}

# mock_likwid SONAME FUNCTION...: makes ./liblikwid.so, whose functions do nothing.
mock_likwid() {
    printf 'int %s() { return 0; }\n' "${@:2}" | cc -shared -fPIC -xc - "-Wl,-soname,$1" -o liblikwid.so
}

@test "likwid_saves_a_file_and_names_its_events" {
    cd "$work"
    mock_likwid liblikwid.so.5.4 likwid_marker{Init,StartRegion,StopRegion,GetRegion,WriteFile} \
        perfmon_get{IdOfActiveGroup,NumberOfEvents,EventName}
    build likwid_files.c -L. -llikwid
    has_regions ./program <<<$'0.0 sweep 2 300\n0.1 sweep 1 400'
    diff - <(awk 'NR > 2 { $5 = $5 > 0; $7 = int($7 / 100) * 100 } 1' so-far.txt) <<END
2 1 1
0:sweep-0
0 0 0 2 1 1 300
0 0 1 1 1 1 400
END
    mkdir installed && mv liblikwid.so installed/liblikwid.so.5.4
    LD_LIBRARY_PATH=$work/installed has_regions ./program <<<$'0.0 sweep 2 300\n0.1 sweep 1 400'
}

@test "likwid_through_a_handle" {
    needs "$likwid_h"
    cd "$work"
    for library in liblikwid.so "$debian_libdir/liblikwid.so.5" "$lib/papi/likwid/liblikwid.so"; do
        has_regions python3 "$sources/by_handle.py" "$library" likwid_marker{Start,Stop}Region <<<'0.0 axpy 1 300'
    done
}

@test "the_stand_in_has_every_function_of_likwid" {
    needs "$likwid_h"
    cd "$work"
    functions() { nm -D --defined-only "$1" | awk '$2 == "T" && $3 !~ /^(_|luaopen)/ { print $3 }' | sort; }
    diff /dev/null <(comm -23 <(functions "$debian_libdir/liblikwid.so") <(functions "$lib/papi/likwid/liblikwid.so"))
    mock_likwid liblikwid.so.5.0 topology_init get_cpuTopology perfmon_{init,getResult}
    cc -xc - -L. -llikwid -Wl,-z,now -o program <<<'#include <likwid.h>
        int main(void) { double none = perfmon_getResult(0, 0, 0);
            return topology_init() >= 0 || get_cpuTopology()->numHWThreads || perfmon_init(0, 0) >= 0 || none == none; }'
    "${papi[@]}" stat -q ./program
}

# The mock's counting has 7 events, and its topology 3 threads.
@test "likwids_own_counting_and_topology_stay_its_own" {
    cd "$work"
    cc -shared -fPIC -xc - -o liblikwid.so <<<'void likwid_markerInit() {} int perfmon_init() { return 0; }
        int perfmon_getNumberOfEvents() { return 7; } int likwid_getNumberOfNodes() { return 3; }'
    "${papi[@]}" stat -q -e page-faults python3 -c 'import ctypes
likwid = ctypes.CDLL("./liblikwid.so")
assert likwid.perfmon_getNumberOfEvents(0) == 7
likwid.likwid_markerInit()
assert likwid.perfmon_getNumberOfEvents(0) == 1 and likwid.likwid_getNumberOfNodes() == 3
assert likwid.perfmon_init(0, None) == 0 and likwid.perfmon_getNumberOfEvents(0) == 7'
}

# The preloaded library has a dlsym. If that called libc's, the next after it would be the wrapper again.
@test "rtld_next_starts_from_the_caller" {
    cd "$work"
    cc -shared -fPIC -D_GNU_SOURCE -xc - -ldl -o libwrapper.so <<<'#include <dlfcn.h>
        int getpid(void) { return 0; } int finds_itself(void) { return dlsym(RTLD_NEXT, "getpid") == getpid; }'
    cc -xc - -L. -lwrapper "-Wl,-rpath,$work" -o program <<<'int finds_itself(void); int main(void) { return finds_itself(); }'
    "${papi[@]}" stat -q ./program
}

@test "kokkos_3_and_its_other_tools" {
    needs c++ /usr/include/trilinos/Kokkos_Core.hpp
    cd "$work"
    c++ -isystem /usr/include/trilinos "$sources/kokkos.cc" -ltrilinos_kokkoscore -ldl -o program
    has_regions sh -c './program >output 2>&1' <<END
0.0 solve 1 500
0.0 solve/fill 2 200
0.0 solve/norm 1 300
0.0 output 1 400
0.0 output/offsets 1 400
END
    ./program 2>&1 | diff - output
    cc -shared -fPIC -xc - -o tool.so <<<'int puts(const char *); void kokkosp_push_profile_region(char *name) { puts(name); }'
    KOKKOS_PROFILE_LIBRARY=./tool.so "${papi[@]}" stat ./program 2>table | grep -x solve
    grep "Kokkos's regions went to the tool that KOKKOS_PROFILE_LIBRARY names" table
    "${papi[@]}" stat ./program --kokkos-tools-library=./tool.so 2>table | grep -x solve
    grep "Kokkos's regions went to the tool of --kokkos-tools-library" table
}

@test "kokkos_5_gets_the_new_variable_and_no_fences" {
    build kokkos_5.c -ldl
    has_regions ./program <<<'0.0 solve 1 100'
    # Kokkos aborts if the two variables differ.
    cc -xc - -o asks <<<'char *getenv(const char *); int main(void) { return getenv("KOKKOS_TOOLS_LIBS") != 0; }'
    "${papi[@]}" stat -q env KOKKOS_PROFILE_LIBRARY=tool.so ./asks
}

@test "roctx_is_counted_and_passed_on" {
    cd "$work"
    cc -shared -fPIC "${strict[@]}" "$sources/roctx_library.c" -o libroctx64.so
    build roctx.c -L. -lroctx64 "-Wl,-rpath,$work"
    has_regions sh -c './program >heard' <<END
0.0 outer 1 300
0.0 outer/inner 1 100
0.0 request 1 400
lost 1 ends that matched no open region
END
    ./program | diff - heard
    # shellcheck disable=SC2016
    has_regions sh -c 'python3 "$0" ./libroctx64.so roctxRangePushA roctxRangePop >heard' "$sources/by_handle.py" <<<'0.0 axpy 1 300'
    diff heard - <<<$'push axpy\npop'
}

@test "itt_and_its_other_tools" {
    needs "$itt/lib/libittnotify.a"
    build itt.c -isystem "$itt/include" "$itt/lib/libittnotify.a" -ldl
    has_regions ./program <<END
0.0 app:solve 1 300
0.0 app:solve/app:(unnamed) 1 100
0.0 io:read 1 100
0.0 io:solve 1 500
END
    cc -shared -fPIC -xc - -o tool.so <<<'int puts(const char *); void __itt_api_init(void) { puts("started"); }'
    INTEL_LIBITTNOTIFY64=./tool.so "${papi[@]}" stat ./program 2>table | grep -x started
    grep "ITT's tasks went to the tool that INTEL_LIBITTNOTIFY64 names" table
}

@test "a_group_of_likwids_is_counted_or_says_why_not" {
    cd "$work"
    printf '\xef\xbb\xbfSHORT Pace\r\nEVENTSET\r\nMBOX0C0\tCAS_COUNT_RD\r\nMETRICS\r\nReads [MB] MBOX0C0*64E-6\r\nWall [ms]\ttime*1.E3' >PACE.txt
    "${papi[@]}" stat -g PACE.txt --json report.json sleep 0.2 2>table
    grep "CAS_COUNT_RD was not counted: only LIKWID's counters" table
    grep "The metric 'Reads' was not measured: it needs CAS_COUNT_RD" table
    python3 -c 'import json
[wall] = json.load(open("report.json"))["totals"]["metrics"]
assert wall["name"] == "Wall" and 200 <= wall["value"] < 60000'
}

@test "every_group_of_debians_likwid_loads" {
    local folder groups=/usr/share/likwid/perfgroups
    needs "$groups"
    cd "$work"
    for folder in "$groups"/*; do
        "${papi[@]}" stat -q --no-regions -g "$(printf '%s\n' "$folder"/*.txt | paste -sd ,)" true
    done
}

# fortran ARGUMENT...
fortran() {
    build touch.c -c
    gfortran "${strict[@]}" -I/usr/include "$sources/known.F90" program "$@" -o fortran
    has_regions ./fortran <<<$'0.0 outer 1 600\n0.0 outer/inner 3 600'
}

@test "nvtx_domains_and_ranges_across_threads" {
    needs "$nvtx_h"
    build nvtx.c "${with_nvtx[@]}"
    # Each of the twenty ranges in flight also counts the strays of the others' beginnings.
    diff - <(regions_of ./program | sed -E 's/(io:read 21) 2[3-7]00/\1 2300/') <<END
0.0 größe 1 100
0.0 io:read 21 2300
0.0 request 1 400
0.0 request/step 1 400
0.0 request/step/(unnamed) 1 400
0.1 orphan 1 500
lost 1 ends that matched no open region
END
}

@test "nvtx_from_python" {
    needs "$nvtx/nvtx"
    cd "$work"
    PYTHONPATH=$nvtx has_regions python3 "$sources/ranges.py" <<END
0.0 outer 1 700
0.0 outer/step 2 400
0.0 outer/io:read 1 300
END
}

# one_tree ARGUMENT...
one_tree() {
    build mixed.c "$@" "${with_likwid[@]}" "${with_nvtx[@]}"
    diff - <(regions_of ./program | grep nvtx/) <<<$'0.0 nvtx/papi 1 100\n0.0 nvtx/papi/likwid 1 100'
}

# The shared library is loaded first, so the program's own copy must pass its regions on.
@test "one_tree_from_two_copies" {
    needs "$nvtx_h" "$likwid_h"
    LD_PRELOAD=$lib/libpapi.so.7.1 one_tree "${with_archive[@]}"
}

@test "a_killed_program_keeps_its_regions" {
    build mishaps.c "${with_papi[@]}"
    has_regions ./program kill <<<$'0.0 main 0+open\n0.0 main/done 1 100\nstatus 137'
    has_regions ./program overwrite <<END
0.0 main 0+open
0.0 main/done 1 100
0.0 main/later 1 200
lost 1 records of regions that the command overwrote, or was killed in writing
status 139
END
}

@test "a_program_may_clear_its_environment" {
    build mishaps.c "${with_papi[@]}"
    has_regions ./program clearenv <<<$'0.0 main 1 100\n0.0 main/done 1 100'
}

@test "a_program_of_another_release_says_so_and_writes_its_own_report" {
    build mishaps.c "${with_archive[@]}"
    # shellcheck disable=SC2016
    has_regions sh -c 'PAPI_REGION_TABLE="99 ${PAPI_REGION_TABLE#* }" ./program none 2>errors' </dev/null
    grep 'another release.*interface version 99, not' errors
    grep '"done"' papi_hl_output/*
}

@test "regions_of_the_rust_crate" {
    needs "${CARGO:-cargo}"
    "${CARGO:-cargo}" build --quiet -p rpapi --example phases
    program=$(realpath "${CARGO_TARGET_DIR:-target}/${CARGO_BUILD_TARGET:-.}/debug/examples/phases")
    cd "$work"
    diff <(regions_of "$program" | cut -d ' ' -f 1-3) <(printf '0.%s\n' {0,1,2}' work'{,/fill,/sum}' 1')
}

@test "low_descriptors_are_the_programs" {
    build mishaps.c "${with_papi[@]}"
    regions_of ./program redirect </dev/zero | grep -x '0.0 main/done 2 200'
    events=net:::lo:rx:bytes regions_of ./program redirect </dev/null | grep -xE '0.0 main/done 2 [0-9]+'
}

@test "a_run_that_is_left_out_takes_its_regions_along" {
    build mishaps.c "${with_papi[@]}"
    # shellcheck disable=SC2016
    ! "${papi[@]}" stat -e page-faults -r 3 --json report.json \
        sh -c 'echo >>runs; [ "$(wc -l <runs)" = 3 ] && exec ./program kill; ./program redirect' || fail "it succeeded"
    python3 "$sources/regions.py" report.json | grep -x '0.0 main/done 2 200'
    grep 'the last complete run' report.json
}

@test "limits_are_kept_and_named" {
    build mishaps.c "${with_papi[@]}"
    regions_of ./program threads | awk '$2 == "brief" { threads++; calls += $3 } END { print threads, calls }' |
        diff - <(echo 256 1000)
    regions_of ./program recurse >regions
    diff <(grep -c '/deep 1' regions) - <<<252
    diff <(tail -n 1 regions) - <<<'lost 48 calls that ended after regions had nested more than 256 deep'
    regions_of ./program names 2>/dev/null >regions
    grep -x '0.0 main/done 2 200' regions
    diff <(tail -n 1 regions) - <<<"lost $((10000 - $(grep -c ' main/0' regions))) calls of regions that found the table full"
    ulimit -n 64
    diff <(regions_of ./program crowd | grep -cE 'crowd 1 |status') - <<<100
    grep 'raise ulimit -n' report.json
}

# sde_totals ARGUMENT...
sde_totals() {
    build sde.c -I"$TEST_PREFIX/include" "$@"
    events=$(echo sde:::solver::{steps,residual,misspelt,series,local} | tr ' ' ,)
    has_regions sh -c ./program <<END
total sde:::solver::steps 54321
total sde:::solver::residual 0.125
total sde:::solver::misspelt None
total sde:::solver::series None
total sde:::solver::local None
uncounted sde:::solver::misspelt: the command never registered it; check its spelling
uncounted sde:::solver::series: its value is the address of a copy, not a number; of a recorder, ask for NAME:CNT
uncounted sde:::solver::local: it lives on the stack, which is gone at exit; unregister it before its function returns
END
}

# sde_in_regions ARGUMENT...
sde_in_regions() {
    build sde.c -DWITH_REGIONS "$@"
    events=page-faults,sde:::solver::steps,sde:::solver::residual
    diff - <(regions_of ./program | sed -E 's/^(0.0 open 1) [0-9]+/\1 0/') <<END
0.0 open 1 0 1 0.0
0.0 solve 1 0 20 0.25
0.0 close 1 0 4000 None
total sde:::solver::steps 54321
total sde:::solver::residual 0.125
END
}

@test "a_program_without_markers_loads_no_engine" {
    cd "$work"
    "${papi[@]}" stat -- cat /proc/self/maps >maps
    diff <(grep -o 'libpapi.*' maps | sort -u) - <<<libpapi-markers.so
}

# The stand-in's folder is on the path only where LIKWID is missing.
@test "the_users_variables_take_precedence" {
    cd "$work"
    LD_PRELOAD=libm.so.6 ASAN_OPTIONS=a=1 LD_LIBRARY_PATH='' NVTX_INJECTION64_PATH=tool.so \
        "${papi[@]}" stat -- env >variables 2>table
    grep -Fx "LD_PRELOAD=libm.so.6:$lib/papi/libpapi-markers.so" variables
    grep -x 'ASAN_OPTIONS=.*:a=1' variables
    grep -Fx -e LD_LIBRARY_PATH= -e "LD_LIBRARY_PATH=$lib/papi/likwid" variables
    grep -x NVTX_INJECTION64_PATH=tool.so variables
    grep NVTX_INJECTION64_PATH table
}

# The leak is the program's own, and is the only one: the pair hides another, and we add none.
@test "sanitized_programs_start_and_report_their_leaks" {
    needs "$(realpath -m "$(cc -print-file-name=libasan.so)")"
    build instrumented.c -fsanitize=address -DPAPI_MARKERS "${with_papi[@]}"
    diff - <(regions_of ./program | cut -d ' ' -f 2,3) <<<$'outer 1\nouter/inner 1'
    for sanitizer in -fsanitize=address "-fsanitize=leak -DPAPI_MARKERS_LSAN"; do
        # shellcheck disable=SC2086 # two words
        build instrumented.c $sanitizer -DLEAK -I"$TEST_PREFIX/include"
        ASAN_OPTIONS=exitcode=23 regions_of ./program 2>log | diff - <(echo status 23)
        grep 'leak of 2222 byte' log
        if grep 'leak of 1111 byte' log; then fail "LSAN_DISABLE did nothing"; fi
    done
}

@test "thread_sanitizer_reports_only_the_programs_races" {
    needs "$(realpath -m "$(cc -print-file-name=libtsan.so)")"
    cc -fsanitize=thread -xc - -o "$work/empty" <<<'int main(void) {}'
    # Its runtime needs the addresses of older kernels.
    setarch -R "$work/empty" || skip "ThreadSanitizer does not run here"
    build sanitized.c -fsanitize=thread "${with_papi[@]}" -lsde
    setarch -R ./program
    setarch -R "${papi[@]}" stat -e page-faults,sde:::threads::steps -- ./program
    if setarch -R ./program race 2>log; then fail "the race went unseen"; fi
    grep "global 'unguarded'" log
}

markers_sent_nowhere_leave_no_code() {
    cd "$work"
    for compiler in "cc -xc -std=c89 -O0" "c++ -xc++ -Wold-style-cast -O0" "cc -xc -O2"; do
        $compiler "${strict[@]}" -pedantic -I"$TEST_PREFIX/include" -S "$sources/instrumented.c" -o with.s
        $compiler -DWITHOUT_MARKERS -S "$sources/instrumented.c" -o without.s
        diff with.s without.s
    done
}

# switch_sends EXPECTED_PATHS EXPECTED_SYMBOL ARGUMENT...
switch_sends() {
    cd "$work"
    for compiler in "cc -xc" "c++ -xc++"; do
        $compiler "${strict[@]}" -I"$TEST_PREFIX/include" "$sources/instrumented.c" -xnone "${@:3}" -o program
        diff <(regions_of ./program | cut -d ' ' -f 2 | paste -sd ' ') - <<<"$1"
        nm program | grep "$2"
    done
}

@test "init_and_close_switch_the_cuda_profiler" {
    build instrumented.c -DPAPI_MARKERS "$sources/cuda_runtime.c" "${with_papi[@]}"
    diff <(./program) - <<<$'start\nstop'
    grep inner papi_hl_output/*
}

@test "markers_sent_nowhere_leave_no_code" {
    needs c++
    markers_sent_nowhere_leave_no_code
}

@test "papi_calls" { known "${with_papi[@]}"; }
@test "papi_calls_linked_statically" { known "${with_archive[@]}"; }
@test "papi_calls_in_a_static_program" { known -static "${with_archive[@]}"; }

@test "papi_calls_to_papi_7_0" {
    needs "$debian_papi"
    known -lpapi
}

@test "papi_calls_to_papi_7_2" {
    needs "$papi_72/lib/libpapi.so"
    known -I"$papi_72/include" -L"$papi_72/lib" "-Wl,--disable-new-dtags,-rpath,$papi_72/lib" -lpapi
}

# On a CPU that Debian's libpfm does not know, the library still starts.
@test "a_first_region_initialises_papis_library" {
    needs "$debian_papi"
    cd "$work"
    cc "${strict[@]}" -xc - -o program -lpapi <<'END'
#include <papi.h>
int main(void) {
    int set = PAPI_NULL;
    PAPI_hl_region_begin("first");
    PAPI_hl_region_end("first");
    return PAPI_create_eventset(&set) != PAPI_OK || !(PAPI_is_initialized() & PAPI_THREAD_LEVEL_INITED);
}
END
    diff - <(regions_of ./program | cut -d ' ' -f 2,3) <<<'first 1'
}

@test "papi_calls_from_fortran" {
    needs gfortran
    fortran "${with_papi[@]}"
}

@test "papi_calls_from_fortran_to_papi_7_0" {
    needs gfortran "$debian_papi"
    fortran -lpapi
}

@test "likwid" {
    needs "$likwid_h"
    known "${with_likwid[@]}"
}

@test "likwid_from_fortran" {
    needs gfortran "$likwid_h"
    fortran "${with_likwid[@]}"
}

@test "nvtx" {
    needs "$nvtx_h"
    known "${with_nvtx[@]}"
}

@test "one_tree" {
    needs "$nvtx_h" "$likwid_h"
    one_tree "${with_papi[@]}"
}

@test "one_tree_linked_statically" {
    needs "$nvtx_h" "$likwid_h"
    one_tree "${with_archive[@]}"
}

@test "sde_totals" { sde_totals -L"$lib" "-Wl,-rpath,$lib" -lsde; }
@test "sde_totals_linked_statically" { sde_totals "$lib/libsde.a" -ldl -lm; }

@test "sde_totals_with_papis_libsde" {
    needs "$debian_libdir/libsde.so.1"
    sde_totals "$debian_libdir/libsde.so.1"
}

@test "sde_in_regions" { sde_in_regions "${with_papi[@]}" -lsde; }
@test "sde_in_regions_linked_statically" { sde_in_regions "$lib/libsde.a" "${with_archive[@]}"; }

@test "sde_in_regions_of_a_static_program" {
    build sde.c -DWITH_REGIONS -static "$lib/libsde.a" "${with_archive[@]}"
    events=page-faults,sde:::solver::steps,sde:::solver::residual
    regions_of ./program >regions
    grep -x '0.0 solve 1 0 20 0.25' regions
    # The SDEs are unregistered in this region, which costs it only their counts.
    grep -x '0.0 close 1 [0-9]* None None' regions
    grep 'steps: .*linked fully statically' regions
}

@test "a_program_with_the_archives_keeps_its_own_overflow_on_an_sde" {
    build overflow.c "$lib/libsde.a" "${with_archive[@]}"
    events=sde:::solver::steps has_regions ./program <<<'total sde:::solver::steps 100'
}

@test "a_program_keeps_its_own_overflow_on_an_sde" {
    build overflow.c "${with_papi[@]}" -lsde
    events=sde:::solver::steps has_regions ./program <<<'total sde:::solver::steps 100'
}

@test "switch_to_papi" {
    needs c++
    switch_sends "outer outer/inner" PAPI_hl_region_begin -DPAPI_MARKERS "${with_papi[@]}"
}

@test "switch_to_likwid" {
    needs c++ "$likwid_h"
    switch_sends outer likwid_markerStartRegion -DPAPI_MARKERS_LIKWID -llikwid
}

@test "switch_to_nvtx" {
    needs c++ "$nvtx_h"
    switch_sends inner nvtxGlobals -DPAPI_MARKERS_NVTX "${with_nvtx[@]}"
}
