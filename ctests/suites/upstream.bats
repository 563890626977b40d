# PAPI's own tests and utilities, unchanged, on our library.
source ctests/harness/suite.sh

setup_file() { needs_perf_events; }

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

# utility VERSION/UTILITY
utility() {
    local folder=/usr/bin
    [[ $1 == 7.0/* ]] || folder=$papi_72/bin
    needs "$folder/papi_avail"
    case ${1#*/} in
    papi_avail) lists_presets "libpapi.so.${1%/*}" "$folder" ;;
    papi_native_avail) lists_native_events "libpapi.so.${1%/*}" "$folder" ;;
    *) lists_components "libpapi.so.${1%/*}" "$folder" ;;
    esac
}
add_tests utility printf '%s\n' 7.{0,2}/papi_{,native_,component_}avail

build_papis_tests() { build_upstream_tests host OUT="$scratch"; }

upstream_test() {
    needs "$debian_examples/ctests" "$debian_papi" /usr/include/papi.h gfortran
    once build_papis_tests
    reports "$1" ctests/compatibility/upstream/run-tests "$TEST_PREFIX/lib" "$scratch/tests" "${1#*/}"
}
add_tests upstream_test upstream_tests host
