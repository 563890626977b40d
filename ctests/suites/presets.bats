# The CPUs' tables agree with libpfm and with PAPI, and files of users' definitions keep their meaning.
source ctests/harness/suite.sh

decode=$TEST_PREFIX/bin/papi_decode
sample=$PWD/ctests/library/presets/sample.csv
# A set-uid program ignores LD_LIBRARY_PATH.
setup_file() { build_programs presets LDFLAGS="-Wl,-rpath,'$TEST_PREFIX/lib'"; }

with_new_libpfm() { LD_PRELOAD=$papi_72/lib/libpfm.so.4 "$@"; }

papi_presets=$papi_72/share/papi/papi_events.csv
needs_x86_libpfm() {
    [[ $HOSTTYPE == x86_64 ]] || skip "this machine's libpfm has no x86 events"
    needs python3 "$papi_presets"
}

# The guest suite does the same for Arm, since a libpfm knows only the CPUs of its own architecture.
@test "x86_encodings_are_libpfms" {
    needs_x86_libpfm
    local line
    # This libpfm knows neither Sierra Forest nor the hybrids after Raptor Lake.
    ctests/library/presets/encodings "$decode" . | grep -vE '^(arm|srf|mtl|arl|lnl)' >"$work/all"
    grep '^[^#]' ctests/library/presets/beyond_libpfm.txt >"$work/beyond"
    while read -r line; do
        grep -qxE "$line" "$work/all" || fail "no table has $line"
    done <"$work/beyond"
    grep -vxEf "$work/beyond" "$work/all" >"$work/ours"
    (($(wc -l <"$work/ours") > 500))
    cut -d, -f1 "$work/ours" | with_new_libpfm "$bin/presets/encode" | diff "$work/ours" -
}

@test "tables_have_the_presets_of_papi" {
    needs_x86_libpfm
    with_new_libpfm python3 -B ctests/library/presets/compare_tables_test.py "$decode" "$bin/presets/encode" "$papi_presets"
}

@test "an_unknown_cpu_gets_generic_presets_and_a_note" {
    "$decode" --cpu ivb >"$work/out" 2>"$work/note"
    grep -q '^PAPI_TOT_INS,.*,perf::INSTRUCTIONS$' "$work/out"
    grep -q 'no table for "ivb".* spr,' "$work/note"
    "$decode" --cpu arm_thunderx2 >"$work/out"
    grep -q '^PAPI_TOT_INS,.*,INST_RETIRED$' "$work/out"
}

@test "the_sample_keeps_its_meaning" {
    needs_perf_events
    PAPI_CSV_EVENT_FILE=$sample "$decode" -a 2>"$work/remarks" | diff ctests/library/presets/sample.decoded -
    if grep warning "$work/remarks"; then fail "the sample has a bad line"; fi
    PAPI_USER_EVENTS_FILE=$sample "$TEST_PREFIX/bin/papi_avail" -a >"$work/listing"
    grep -A3 'User Defined Events' "$work/listing" | grep '^FAULTS  *0xc0000000  No   Page faults, of both kinds$'
}

# The kernel's CPU clock stands in for each event of a Grace's uncore.
@test "the_groups_show_the_uncore" {
    needs_perf_events
    if ((EUID != 0)) || ! unshare --mount true; then skip "this user may not mount and count a whole CPU"; fi
    needs python3
    local pmu=$work/devices/nvidia_scf_pmu_0 event
    mkdir -p "$pmu/events"
    echo 1 >"$pmu/type"
    echo 0 >"$pmu/cpumask"
    for event in cmem_rd_data cmem_wr_total_bytes scf_cache scf_cache_refill; do
        echo config=0 >"$pmu/events/$event"
    done
    (cd "$work" && unshare --mount sh -c 'mount --bind devices /sys/bus/event_source/devices && exec "$@"' sh \
        "$TEST_PREFIX/bin/papi" stat -g memory,cache --csv sheet true)
    python3 -B ctests/library/presets/uncore_metrics_test.py "$work/sheet"
}

# Set-gid raises privileges too, and leaves the program able to read the installation.
@test "set_uid_programs_ignore_the_variables" {
    needs_perf_events
    local ask=$work/ask
    cp "$bin/presets/ask" "$ask"
    cp "$ask" "$ask-privileged"
    if ! { chgrp 65534 "$ask-privileged" && chmod g+s "$ask-privileged" && [[ $("$ask-privileged" BOTH) == privileged* ]]; }; then
        skip "this user cannot make a set-gid program here"
    fi
    for variable in PAPI_USER_EVENTS_FILE PAPI_CSV_EVENT_FILE; do
        [[ $(env "$variable=$sample" "$ask" BOTH) == 'ordinary defined' ]]
        [[ $(env "$variable=$sample" "$ask-privileged" BOTH 2>&1) == 'privileged unknown' ]]
    done
}

@test "the_example_of_the_manual_has_no_bad_line" {
    needs_perf_events
    sed -n '/^# Before any CPU line/,/^PRESET/{s/^CPU,spr/CPU,perf/; p;}' docs/presets.md >"$work/events.csv"
    PAPI_USER_EVENTS_FILE=$work/events.csv "$decode" >"$work/out" 2>"$work/remarks"
    if grep warning "$work/remarks"; then fail "the example has a bad line"; fi
    grep -q '^FAULT_BYTES,DERIVED_POSTFIX,N0|4096|\*|,' "$work/out"
    grep -q '^LOADS_PER_1000,' "$work/out"
}
