# papi record on OpenMP programs from clang, gcc and gfortran.
source ctests/harness/suite.sh

sources=$PWD/ctests/tools/openmp
papi=$TEST_PREFIX/bin/papi
strict=(-O2 -g -Wall -Wextra -Werror)
llvm=(--openmp-runtime llvm)
plain_stacks="OpenMP worker threads are shown without the callers of their parallel region"
unset "${!OMP_@}" "${!KMP_@}" "${!GOMP_@}"

setup_file() {
    needs_perf_events
    needs python3 "$debian_libdir/libomp.so.5"
    ulimit -c 0
}

# build COMPILER SOURCE ARGUMENT...: makes ./program in the test's folder.
build() {
    needs "$1"
    cd "$work"
    "$1" -fopenmp "${strict[@]}" "$sources/$2" "${@:3}" -o program
}

# record ARGUMENT...: the remarks are left in ./remarks.
record() {
    local status=0
    timeout 300 "$papi" record -o profile.json "$@" 2>remarks || status=$?
    cat remarks
    return $status
}

# has_paths CLAIM...: see paths.py.
has_paths() {
    if grep "$plain_stacks" remarks; then fail "OMPT was not used"; fi
    "$papi" report --folded profile.json | python3 "$sources/paths.py" "$@"
}

# constructs COMPILER OPTION...
constructs() {
    build "$1" constructs.c
    record -e task-clock@200us "${@:2}" ./program
    local tasks='main;tasks;spawn'
    has_paths 'main;nested;inner;in_inner_region' 'main;loop;in_loop' \
        "$tasks;in_task" "$tasks;in_untied_task" "$tasks;in_taskloop" \
        "$tasks;spawn_child;in_child_task" "$tasks;spawn_child;in_undeferred_task" \
        "$tasks;region_in_task;in_region_of_task" \
        'main;first;shared;in_first' 'main;second;shared;in_second' \
        'main;serial;in_serial_region' 'main;serial;in_serial_code' 'main;clear;memset'
}

@test "constructs_in_fortran" {
    needs gfortran
    build gfortran constructs.f90 -fno-inline -fno-optimize-sibling-calls
    record -e task-clock@200us "${llvm[@]}" ./program
    has_paths 'main;nested;inner;in_inner_region' 'main;loop;in_loop' 'main;tasks;spawn;in_task'
}

# waits EVENT COMPILER OPTION...: each wait lasts as long as the work that causes it.
waits() {
    build "$2" waits.c
    record -e "$1@200us" "${@:3}" ./program
    local claims=("<omp idle>>=0.25*main;alone;busy") wait
    for wait in end_for_primary end_for_worker barrier; do
        claims+=("main;at_$wait;<omp barrier>>=0.25*main;at_$wait;busy")
    done
    for wait in taskwait taskgroup critical lock; do
        claims+=("main;at_$wait;<omp $wait>>=0.25*main;at_$wait;keep_waiting;busy")
    done
    has_paths "${claims[@]}" "main;at_ordered;<omp ordered>>=0.25*main;at_ordered;busy"
}

waits_in_cpu_time() { KMP_BLOCKTIME=infinite waits task-clock "$@"; }
waits_asleep() { KMP_BLOCKTIME=0 waits real-time "$@"; }

# takes_at_most KIB ARGUMENT...: of the tree's memory. A node for each construct would not fit.
takes_at_most() {
    # shellcheck disable=SC2016 # for the command's shell
    OMP_NUM_THREADS=2 KMP_BLOCKTIME=0 record sh -c './program "$@" && du -Lk "${PAPI_RECORD% *}" >size' sh "${@:2}"
    (($(cut -f 1 size) <= $1)) || fail "${*:2} took $(<size)"
}

@test "memory_does_not_grow_with_regions_or_tasks" {
    needs clang-14
    build clang-14 fine.c
    takes_at_most 64 regions 1500
    takes_at_most 64 tasks 20000
    takes_at_most 512 fibonacci 200000
    "$papi" report --folded profile.json >folded
    grep -q 'main;.*fibonacci;.*<omp deeper tasks>;.*fibonacci' folded
    takes_at_most 12000 leaves 200000
    grep 'recursion .* are shortened' remarks
}

# build_host COMPILER ARGUMENT...: makes ./host, and its plug-in ./program.
build_host() {
    build "$1" plugin.c -shared -fPIC
    cc "${strict[@]}" -pthread "$sources/host.c" "${@:2}" -ldl -o host
}

# survives COMPILER OPTION...
survives() {
    build_host "$1"
    for _ in {1..2}; do
        record -e task-clock@100us,real-time@100us "${@:2}" ./host ./program
        if grep 'the profiler failed' remarks; then fail "it panicked"; fi
        has_paths 'main;caller;run_teams;in_plugin' 'caller;run_teams;in_plugin'
    done
}

# is_plain WHY: the profile has the workers' samples all the same.
is_plain() {
    grep "$plain_stacks, because $1" remarks
    "$papi" report --folded profile.json >folded
    grep in_plugin folded | grep -v 'caller;'
}

@test "gccs_runtime_is_named_and_profiled" {
    needs gcc
    build_host gcc
    record -e task-clock@200us ./host ./program once
    is_plain "gcc's runtime, libgomp, has no OMPT; --openmp-runtime llvm"
    build gcc fine.c
    record ./program regions 1
    grep libgomp remarks
    # The runtime is loaded, and starts no thread.
    gcc -x c - -Wl,--no-as-needed -lgomp -pthread -o idle <<<'#include <pthread.h>
        static void *work(void *none) { return none; }
        int main(void) { pthread_t thread; return pthread_create(&thread, 0, work, 0) || pthread_join(thread, 0); }'
    record ./idle
    if grep libgomp remarks; then fail "no OpenMP thread has run"; fi
}

@test "the_users_tool_goes_first" {
    needs clang-14
    build_host clang-14
    clang-14 "${strict[@]}" -shared -fPIC "$sources/tool.c" -o tool.so
    OMP_TOOL=disabled record -e task-clock@200us ./host ./program once
    is_plain "OMP_TOOL is disabled"
    OMP_TOOL_LIBRARIES=$PWD/tool.so record -e task-clock@200us ./host ./program once | grep "the user's tool runs"
    is_plain "OMP_TOOL_LIBRARIES names another tool"
    LD_PRELOAD=$PWD/tool.so record -e task-clock@200us ./host ./program once | grep "the user's tool runs"
    is_plain "the program has another OMPT tool"
    build_host clang-14 -Wl,--no-as-needed "$PWD/tool.so"
    record -e task-clock@200us ./host ./program once | grep "the user's tool runs"
    is_plain "the program has another OMPT tool"
}

# Loading libgomp beside libomp would bind all threads to the first CPU.
@test "the_replacement_keeps_the_cpus" {
    needs gcc
    cd "$work"
    printf '#include <omp.h>\n#include <stdio.h>\nint main(void) { printf("%%d\\n", omp_get_num_procs()); }\n' |
        gcc -fopenmp -xc - -o program
    mkdir temporary
    OMP_PROC_BIND=true TMPDIR=$PWD/temporary "$papi" record "${llvm[@]}" ./program | diff - <(nproc)
    rmdir temporary
}

@test "an_unfit_libomp_is_refused" {
    needs gcc
    cd "$work"
    cc -shared -xc /dev/null -o libomp.so.5
    if LD_LIBRARY_PATH=$PWD record "${llvm[@]}" touch ran; then fail "it was accepted"; fi
    grep "gcc's code calls; install LLVM's OpenMP runtime" remarks
    truncate -s 0 libomp.so.5 libomp.so
    if LD_LIBRARY_PATH=$PWD record "${llvm[@]}" touch ran; then fail "it was accepted"; fi
    grep "needs libomp; install LLVM's OpenMP runtime" remarks
    [[ ! -e ran ]]
}

@test "constructs_from_clang" { constructs clang-14; }
@test "constructs_from_gcc" { constructs gcc "${llvm[@]}"; }
@test "waits_in_cpu_time_from_clang" { waits_in_cpu_time clang-14; }
@test "waits_in_cpu_time_from_gcc" { waits_in_cpu_time gcc "${llvm[@]}"; }
@test "waits_asleep_from_clang" { waits_asleep clang-14; }
@test "waits_asleep_from_gcc" { waits_asleep gcc "${llvm[@]}"; }
@test "survives_loading_threads_and_forks_from_clang" { survives clang-14; }
@test "survives_loading_threads_and_forks_from_gcc" { survives gcc "${llvm[@]}"; }
