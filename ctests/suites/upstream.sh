# shellcheck shell=bash
# PAPI's own tests and utilities, unchanged, on our library.
source ctests/harness/suite.sh

# preloaded SONAME PROGRAM ARGUMENT...: preloads, because conda-forge's programs carry an RPATH.
preloaded() {
    local library=$work/$1
    # Through a link, because the loader splits LD_PRELOAD at any space in our path.
    ln -sf "$TEST_PREFIX/lib/$1" "$library"
    shift
    LD_PRELOAD=$library LD_DEBUG=bindings LD_DEBUG_OUTPUT=$work/bindings "$@" | tee "$work/output"
    grep -hF "symbol \`PAPI_library_init'" "$work"/bindings.* | grep -qF "to $library " || fail "another libpapi ran"
}

printed() { grep -qE "$1" "$work/output" || fail "nothing matches $1"; }

# Each takes our soname, and the folder of the utilities that were built for it.
lists_presets() {
    preloaded "$1" "$2/papi_avail"
    printed '^PAPI_TOT_INS +0x80000032 +(Yes|No) '
    printed '^Of [0-9]+ possible events'
    printed "^Total cores +: $(getconf _NPROCESSORS_CONF)\$"
}

lists_native_events() {
    preloaded "$1" "$2/papi_native_avail"
    printed '^\| perf::PAGE-FAULTS +\|'
    printed '^\| +:u=0 +\|'
    preloaded "$1" "$2/papi_native_avail" -e perf::TASK-CLOCK
    printed '^Event name: +perf::TASK-CLOCK'
}

lists_components() {
    preloaded "$1" "$2/papi_component_avail"
    if grep 'PAPI Error' <(LD_PRELOAD=$work/$1 "$2/papi_component_avail" 2>&1); then
        fail "waking a component that cannot work is no error to print"
    fi
    sed -i '1,/^Active components:/d' "$work/output"
    printed '^Name: +perf_event '
}

# run_utilities VERSION FOLDER
run_utilities() {
    needs "$1/utilities" "$2/papi_avail" || return 0
    check "$1/papi_avail" lists_presets "libpapi.so.$1" "$2"
    check "$1/papi_native_avail" lists_native_events "libpapi.so.$1" "$2"
    check "$1/papi_component_avail" lists_components "libpapi.so.$1" "$2"
}

needs_perf_events all || exit 0
run_utilities 7.0 /usr/bin
run_utilities 7.2 "$papi_72/bin"

if needs tests "$debian_examples/ctests" "$debian_papi" /usr/include/papi.h gfortran; then
    mapfile -t tests < <(grep -v '^#' ctests/compatibility/upstream/host.txt)
    make --silent --no-print-directory -C ctests/compatibility/upstream -j "$(nproc)" OUT="$scratch" TESTS="${tests[*]}"
    ctests/compatibility/upstream/run-tests "$TEST_PREFIX/lib" "$scratch/tests" "${tests[@]}"
fi
