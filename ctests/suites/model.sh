# shellcheck shell=bash
# Random calls give the same on our library as on PAPI's, but for the documented differences.
# MODEL_SEED is the first seed, and MODEL_SEQUENCES the number of them for each PAPI.
source ctests/harness/suite.sh

compile=(cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -Ictests/harness)
"${compile[@]}" -shared -fPIC ctests/compatibility/model/preload/pmu.c -o "$scratch/pmu.so"
export MODEL_PAPI_PRELOAD PAPI_CSV_EVENT_FILE=$scratch/presets.csv

# build_against INCLUDE_FOLDER LIBDIR BINDIR
build_against() {
    local libpfm
    libpfm=$(libpfm_for "$3") || true
    papi_libdir=$2 MODEL_PAPI_PRELOAD="$scratch/pmu.so $libpfm"
    "${compile[@]}" -isystem "$1" ctests/compatibility/model/*.c ctests/harness/{check,counting,machine}.c -o "$scratch/model" -L"$2" -lpapi -lsde
    # PAPI takes only the definitions for this CPU, by libpfm's name for it.
    { LD_PRELOAD=$libpfm "$3/papi_component_avail" || true; } | sed -n 's/.*PMUs supported: //p' | head -n 1 | tr -s ', ' '\n' |
        sed 's/^/CPU,/' | cat - ctests/compatibility/model/presets.csv >"$PAPI_CSV_EVENT_FILE"
}

model() { LD_LIBRARY_PATH=$papi_libdir "$scratch/model" "$papi_libdir" "$TEST_PREFIX/lib" "$@"; }

# compare NAME SEQUENCES: reports one test, and succeeds if that has passed.
compare() {
    local status=0
    model "${MODEL_SEED:-1}" "${MODEL_SEQUENCES:-$2}" >"$scratch/log" || status=$?
    case $status in
    0) echo "PASS $suite/$1" ;;
    77) skip "$1" "$(tail -n 1 "$scratch/log")" ;;
    *) echo "FAIL $suite/$1" ;;
    esac
    if ((status != 77)) && [[ $status != 0 || -n ${MODEL_SEQUENCES:-} ]]; then sed 's/^/    /' "$scratch/log"; fi
    ((status == 0))
}

# finds MUTATION CALL: with this fault put into our library, the test ends in a short sequence that has the call.
finds() {
    if MUTATION=$1 MODEL_OUR_PRELOAD=$scratch/mutant.so model 1 1000 >"$work/report"; then fail "no difference was found"; fi
    cat "$work/report"
    grep -E '^seed [0-9]+ gives a difference in ([1-9]|1[0-9]) calls' "$work/report"
    grep -E "^    $2 " "$work/report"
}

if needs 7.0 /usr/include/{papi,sde_lib}.h "$debian_papi" /usr/bin/papi_component_avail; then
    build_against /usr/include "$debian_libdir" /usr/bin
    if compare 7.0 150; then
        "${compile[@]}" -shared -fPIC ctests/compatibility/model/preload/mutant.c -o "$scratch/mutant.so"
        check finds_a_wrong_status finds status PAPI_destroy_eventset
        check finds_a_wrong_state finds state PAPI_cleanup_eventset
        check finds_a_wrong_count finds count PAPI_accum
    fi
fi
if needs 7.2 "$papi_72"/include/{papi,sde_lib}.h; then
    build_against "$papi_72"/{include,lib,bin}
    compare 7.2 50 || true
fi
