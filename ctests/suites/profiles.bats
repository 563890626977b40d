# `papi report` on the profiles of real programs: their names, files that have changed since, pprof,
# and the flame graph.
source ctests/harness/suite.sh
source ctests/harness/browser.sh

papi=$TEST_PREFIX/bin/papi
sources=$PWD/ctests/tools/profiles
sample=$PWD/utils/report/tests/samples/profile-1.json
strict=(-Wall -Wextra -Werror)
cxx=(g++ "${strict[@]}" -O2 -g -pthread "$sources/names.cpp")
refine='main;mesh::refine<int>'

build_the_app() { "${cxx[@]}" -Wl,--build-id -o "$scratch/app"; }

setup() {
    [[ $BATS_TEST_DESCRIPTION != the_flame_graph_* ]] || return 0
    needs g++
    needs_perf_events
    once build_the_app
}

# `page-faults` samples only every second fault, so that a function could lose its last one to the next.
record() { "$papi" record -q -e minor-faults@1 -o profile.json -- ./app; }

# fold [OPTION...]: into the files "folded" and "notes". The first use of some code may add a page
# fault to the planted ones, so values are rounded down to tens.
fold() {
    timeout 100 "$papi" report profile.json --folded "$@" >exact 2>notes
    sed 's/[0-9]$/0/' exact >folded
    cat folded notes
}

# Goes to a folder with the C++ program and its profile.
begin() {
    cd "$work"
    cp "$scratch/app" .
    record
}

# Makes the profile one that has only addresses.
forget_names() {
    needs jq
    jq -c 'del(.modules[].functions)' profile.json >bare.json
    mv bare.json profile.json
}

# has_no_names NOTE
has_no_names() {
    fold
    grep -E '^app\+0x[0-9a-f]+;app\+0x[0-9a-f]+ 1000$' folded
    grep -F "$1" notes
    if grep -E 'mesh|^main' folded; then fail "a name came from the wrong file"; fi
}

@test "cpp_has_scopes_inlined_frames_and_lines" {
    begin
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
    grep -E 'main::\{lambda\(\)#1\}::operator\(\) 2000$' folded
    if grep -E '^(_*(start|libc_start|clone)|libc\.so)[^ ]*;' folded; then fail "the C library's start is shown"; fi
    line() { grep -n "// $1 line" "$sources/names.cpp" | cut -d : -f 1; }
    fold --lines
    grep -F ";mesh::refine<int> at names.cpp:$(line outer);mesh::touch at names.cpp:$(line inner) 1000" folded
}

@test "lambdas_and_overloads_stay_apart" {
    cd "$work"
    line() { grep -n "// $1 lambda" "$sources/alike.cpp" | cut -d : -f 1; }
    for debug in -gdwarf-4 -gdwarf-5 -gsplit-dwarf; do
        g++ "${strict[@]}" -O2 -g "$debug" "$sources/alike.cpp" -o app
        record
        fold
        grep -Fx 'main;solve(int) 100' folded
        grep -Fx 'main;solve(double) 200' folded
        grep -Fx 'main;(anonymous namespace)::helper 500' folded
        grep -E ";main::\{lambda at (alike.cpp:|line )$(line first):[0-9]+\}::operator\(\) 300$" folded
        grep -E ";main::\{lambda at (alike.cpp:|line )$(line second):[0-9]+\}::operator\(\) 400$" folded
    done
    # A run that meets no overload shows no parameters, and is still compared with the right one.
    "$papi" record -q -e minor-faults@1 -o one.json -- ./app one
    "$papi" report one.json --folded | grep -E '^main;solve 10.$'
    "$papi" report --diff profile.json one.json --csv | tee diff.csv
    grep -E '"solve\(int\)".*,10.,10.,10.,10.$' diff.csv
}

# Each file has a copy of the header's function too, which is one function.
@test "static_functions_of_one_name_stay_apart" {
    cd "$work"
    echo 'static __attribute__((noipa)) void shared(volatile char *p) { for (int i = 0; i < 100; i++) p[i * 4096] = 1; }' >shared.h
    for file in a:200 b:300; do
        cat >"${file%:*}.c" <<END
#include "shared.h"
static __attribute__((noipa)) void helper(volatile char *p) { for (int i = 0; i < ${file#*:}; i++) p[i * 4096] = 1; }
void ${file%:*}(char *p) { helper(p); shared(p + 300 * 4096); }
END
    done
    cat >main.c <<'END'
#include <sys/mman.h>
void a(char *), b(char *);
static char *pages(void) { return mmap(0, 400 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
int main(void) { a(pages()), b(pages()); }
END
    cc "${strict[@]}" -Og -g a.c b.c main.c -o app
    record
    fold
    diff <(grep '^main;[ab];' folded | sort) - <<<$'main;a;helper [a.c] 200\nmain;a;shared 100\nmain;b;helper [b.c] 300\nmain;b;shared 100'
}

@test "compressed_debug_sections_give_inlined_frames" {
    needs objcopy
    begin
    for method in zlib zlib-gnu zstd; do
        objcopy --compress-debug-sections=$method "$scratch/app" app || skip "objcopy cannot compress with $method"
        fold
        grep -Fx "$refine;mesh::touch 1000" folded
    done
}

@test "mini_debug_info_names_a_stripped_program" {
    needs objcopy xz
    cd "$work"
    objcopy --only-keep-debug "$scratch/app" mini
    objcopy --strip-debug mini
    xz mini
    objcopy --strip-all --add-section .gnu_debugdata=mini.xz "$scratch/app" app
    record
    fold
    grep -Fx "$refine 1000" folded
}

@test "split_dwarf_gives_inlined_frames" {
    needs dwp
    cd "$work"
    mkdir moved
    for version in 5 4; do
        "${cxx[@]}" -gdwarf-$version -gsplit-dwarf -c -o names.o
        g++ -pthread names.o -o app
        record
        fold
        grep -Fx "$refine;mesh::touch 1000" folded
        mv names.dwo moved
        fold
        grep -Fx "$refine 1000" folded
        grep 'names.dwo is missing or belongs to another build' notes
        fold --debug-dir moved
        grep -Fx "$refine;mesh::touch 1000" folded
    done
    # GNU dwp knows only version 4.
    dwp -o app.dwp moved/names.dwo
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
}

@test "debug_dir_has_debug_files_and_copies" {
    needs objcopy
    begin
    mkdir -p old ids/.build-id
    id=$(readelf -n app | sed -n 's/.*Build ID: //p')
    mkdir "ids/.build-id/${id:0:2}"
    objcopy --only-keep-debug app "ids/.build-id/${id:0:2}/${id:2}.debug"
    cp app old
    objcopy --strip-all app
    for change in : 'rm app'; do
        $change
        for folder in ids old; do
            fold --debug-dir . --debug-dir $folder
            grep -Fx "$refine;mesh::touch 1000" folded
        done
    done
    if fold --debug-dir absent && [[ -s folded ]]; then fail "a folder that does not exist was accepted"; fi
    grep 'there is no such folder' notes
}

@test "debuginfod_has_debug_files" {
    needs objcopy curl python3
    begin
    id=$(readelf -n app | sed -n 's/.*Build ID: //p')
    mkdir -p "served/buildid/$id"
    objcopy --only-keep-debug app "served/buildid/$id/debuginfo"
    objcopy --strip-all app
    coproc { exec python3 -u -m http.server --bind 127.0.0.1 --directory served 0 2>requests; }
    local server=$COPROC_PID port
    read -r _ _ _ _ _ port _ <&"${COPROC[0]}"
    export DEBUGINFOD_URLS="http://127.0.0.1:$port/empty http://127.0.0.1:$port/" DEBUGINFOD_CACHE_PATH=$work/cache no_proxy='*'
    fold || true
    kill "$server"
    wait "$server" || true
    grep -Fx "$refine;mesh::touch 1000" folded
    finds_nothing 'No debug files' notes
    rm app
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
    rm -r cache
    fold
    test "$(grep -c "No debug files came from http://127.0.0.1:$port: " notes)" = 1
}

@test "a_program_that_the_loader_has_run_has_names" {
    needs readelf
    begin
    loader=$(readelf -l app | sed -n 's/.*interpreter: \(.*\)]/\1/p')
    "$papi" record -q -e minor-faults@1 -o profile.json -- "$loader" ./app
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
}

@test "fortran_has_the_names_of_the_source" {
    needs gfortran
    cd "$work"
    for debug in -g -g0; do
        gfortran "${strict[@]}" "$debug" "$sources/names.f90" -o app
        record
        fold
        grep -E '^main;(MAIN|simulate);heat::step;fill [0-9]+$' folded
    done
    rm app
    fold
    grep -E '^main;MAIN;heat::step;fill [0-9]+$' folded
}

@test "rust_has_paths_without_hashes" {
    needs rustc
    cd "$work"
    rustc -O "$sources/names.rs" -o app
    record
    fold
    grep -E '^main;.*;names::main;<?names::Grid>?::touch [0-9]+$' folded
}

@test "a_separate_debug_file_serves_only_its_own_program" {
    needs objcopy
    begin
    mkdir .debug
    objcopy --only-keep-debug --compress-debug-sections=zlib app .debug/app.debug
    objcopy --strip-all --add-gnu-debuglink=.debug/app.debug app
    record
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
    objcopy --remove-section=.note.gnu.build-id .debug/app.debug
    has_no_names 'Code without a symbol'
}

@test "an_address_outside_every_symbol_has_no_name" {
    needs objcopy
    begin
    objcopy --strip-all --keep-symbol=main --keep-symbol=_init --keep-symbol=frame_dummy app
    record
    fold
    grep -E '^main;app\+0x[0-9a-f]+ 1000$' folded
}

@test "the_note_on_missing_symbols_names_only_code_that_matters" {
    needs objcopy jq
    begin
    objcopy --strip-all app
    record
    has_no_names 'Code without a symbol'
    jq -c '.nodes += [{frame: {placeholder: "<kernel>"}, values: [100000000]}]' profile.json >diluted.json
    mv diluted.json profile.json
    fold
    grep -E '^app\+0x' folded
    finds_nothing 'Code without a symbol' notes
}

@test "a_function_that_the_linker_discarded_names_nothing" {
    cd "$work"
    echo 'void discarded(void) { __asm__(".skip 100000"); }' | cc "${strict[@]}" -g -c -x c - -o unused.o
    "${cxx[@]}" -g0 -fPIE -pie -Wl,--gc-sections unused.o -o app
    record
    fold
    grep -Fx "$refine 1000" folded
}

@test "damaged_debugging_information_leaves_the_symbols" {
    needs objcopy
    cd "$work"
    "${cxx[@]}" -gdwarf-4 -o app
    # An empty name ends the table of source files, to which the lines still refer.
    objcopy --dump-section .debug_line=lines app
    LC_ALL=C sed -i 's/names\.cpp/\x00ames.cpp/' lines
    objcopy --update-section .debug_line=lines app
    record
    fold --lines
    grep -Fx "$refine 1000" folded
    grep 'app has damaged debugging information' notes
    if grep panicked notes; then fail "the library's panic is shown"; fi
}

@test "names_outlast_a_rebuild" {
    begin
    "${cxx[@]}" -O0 -o app
    fold
    grep -Fx "$refine 1000" folded
    grep 'its build id differs), so lines and inlined functions are missing' notes
    rm app
    fold
    grep -Fx "$refine 1000" folded
}

@test "a_file_that_is_not_the_recorded_one_gives_no_names" {
    begin
    forget_names
    "$papi" report profile.json --json kept.json
    "${cxx[@]}" -Wl,--build-id=0x0123456789abcdef -o app
    has_no_names 'its build id differs'
    head -c 3000 "$scratch/app" >app
    has_no_names 'is not a 64-bit ELF file'
    rm app
    has_no_names 'app is gone'
    mkfifo app
    has_no_names 'app is not a regular file'
    ln -sf /dev/zero app
    has_no_names 'app is not a regular file'
    mv kept.json profile.json
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
}

@test "without_a_build_id_the_age_decides" {
    needs objcopy
    cd "$work"
    objcopy --remove-section=.note.gnu.build-id "$scratch/app" app
    record
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
    touch -d '1 minute' app
    forget_names
    has_no_names 'is newer than the run'
}

@test "pipes_in_place_of_debug_files_are_not_opened" {
    needs objcopy
    begin
    mkfifo app.dwp
    fold
    grep -Fx "$refine;mesh::touch 1000" folded
    rm app.dwp
    objcopy --only-keep-debug app app.debug
    objcopy --strip-debug --add-gnu-debuglink=app.debug app
    rm app.debug
    mkfifo app.debug
    fold
    grep -Fx "$refine 1000" folded
}

@test "the_vdso_has_names" {
    cd "$work"
    "$papi" record -q -o profile.json -- "$scratch/app" clock
    "$papi" report profile.json --csv | tee flat.csv
    grep -E '"function","[a-z_]*clock_getres","linux-vdso.so.1"' flat.csv
}

@test "pprof_reads_names_lines_and_metrics" {
    needs go
    begin
    pprof() { HOME=$work go tool pprof -nodefraction=0 "$@" out.pb | tee shown; }
    "$papi" report profile.json --pprof out.pb
    pprof -top -lines
    grep -E '^ +100. .* mesh::touch .*names\.cpp:[0-9]+$' shown
    grep -E '^ +0 .* 100. .* mesh::refine<int> ' shown
    "$papi" report "$sample" --pprof out.pb
    pprof -top
    grep -E '^ +20ms .* <omp barrier>$' shown
    grep -E '^ +10ms .* 100ms .* app\+0x1000$' shown
    pprof -top -sample_index=moved -unit=B
    grep -E '^ *8000000B .* <array density>$' shown
}

@test "the_flame_graph_and_its_views_work_in_a_browser" {
    passes_in_a_browser profile
}
