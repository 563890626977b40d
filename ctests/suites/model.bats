# Random calls give the same on our library as on PAPI's, but for the documented differences.
# MODEL_SEED is the first seed, and MODEL_SEQUENCES the number of them for each PAPI.
source ctests/harness/suite.sh

compile=(cc -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -Ictests/harness)
[[ -z ${MODEL_SEQUENCES:-} ]] || time_limit 86400

setup_file() {
    for library in pmu mutant; do
        "${compile[@]}" -I"$TEST_PREFIX/include" -shared -fPIC "ctests/compatibility/model/preload/$library.c" -o "$scratch/$library.so"
    done
}

# The first argument is only for `once`.
build_the_model() {
    "${compile[@]}" -isystem "$prefix/include" ctests/compatibility/model/*.c ctests/harness/{check,counting,machine}.c \
        -o "$model" -L"$papi_libdir" -lpapi -lsde
    # PAPI takes only the definitions for this CPU, by libpfm's name for it.
    { LD_PRELOAD=$libpfm "$prefix/bin/papi_component_avail" || true; } | sed -n 's/.*PMUs supported: //p' | head -n 1 | tr -s ', ' '\n' |
        sed 's/^/CPU,/' | cat - ctests/compatibility/model/presets.csv >"$model.csv"
}

# use_papi VERSION
use_papi() {
    model=$scratch/model-$1 prefix=/usr papi_libdir=$debian_libdir
    [[ $1 == 7.0 ]] || prefix=$papi_72 papi_libdir=$papi_72/lib
    needs "$prefix"/{include/{papi,sde_lib}.h,bin/papi_component_avail} "$papi_libdir/libpapi.so.$1"
    libpfm=$(libpfm_for "$prefix/bin") || true
    once build_the_model "$1"
    export MODEL_PAPI_PRELOAD="$scratch/pmu.so $libpfm" PAPI_CSV_EVENT_FILE=$model.csv
}

model() { LD_LIBRARY_PATH=$papi_libdir "$model" "$papi_libdir" "$TEST_PREFIX/lib" "$@"; }

# compare VERSION SEQUENCES
compare() {
    use_papi "$1"
    passes_or_skips model "${MODEL_SEED:-1}" "${MODEL_SEQUENCES:-$2}"
    [[ -z ${MODEL_SEQUENCES:-} ]] || sed 's/^/# /' "$work/log" >&3
}

# finds MUTATION CALL: with this fault put into our library, the test ends in a short sequence that has the call.
finds() {
    use_papi 7.0
    passes_or_skips model 1 1
    if MUTATION=$1 MODEL_OUR_PRELOAD=$scratch/mutant.so model 1 1000 >"$work/report"; then fail "no difference was found"; fi
    cat "$work/report"
    grep -E '^seed [0-9]+ gives a difference in ([1-9]|1[0-9]) calls' "$work/report"
    grep -E "^    $2 " "$work/report"
}

@test "7.0" { compare 7.0 150; }
@test "7.2" { compare 7.2 50; }
@test "finds_a_wrong_status" { finds status PAPI_destroy_eventset; }
@test "finds_a_wrong_state" { finds state PAPI_cleanup_eventset; }
@test "finds_a_wrong_count" { finds count PAPI_accum; }
