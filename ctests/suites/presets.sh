# shellcheck shell=bash
# The CPUs' tables agree with libpfm and with PAPI, and files of users' definitions keep their meaning.
source ctests/harness/suite.sh

decode=$TEST_PREFIX/bin/papi_decode
sample=$PWD/ctests/library/presets/sample.csv
# A set-uid program ignores LD_LIBRARY_PATH.
build_programs presets LDFLAGS="-Wl,-rpath,'$TEST_PREFIX/lib'"
with_new_libpfm() { LD_PRELOAD=$papi_72/lib/libpfm.so.4 "$@"; }

# The guest suite does the same for Arm, since a libpfm knows only the CPUs of its own architecture.
x86_encodings_are_libpfms() {
    local line
    # This libpfm knows neither Sierra Forest nor the hybrids after Raptor Lake.
    ctests/library/presets/encodings "$decode" . | grep -vE '^(arm|srf|mtl|arl|lnl)' >"$work/all"
    grep '^[^#]' ctests/library/presets/beyond_libpfm.txt >"$work/beyond"
    while read -r line; do
        grep -qxE "$line" "$work/all" || fail "no table has $line"
    done <"$work/beyond"
    grep -vxEf "$work/beyond" "$work/all" >"$work/ours"
    (($(wc -l <"$work/ours") > 500))
    cut -d, -f1 "$work/ours" | with_new_libpfm "$scratch/presets/encode" | diff "$work/ours" -
}

papi_presets=$papi_72/share/papi/papi_events.csv
if [[ $(uname -m) != x86_64 ]]; then
    skip tables "this machine's libpfm has no x86 events"
elif needs tables python3 "$papi_presets"; then
    check x86_encodings_are_libpfms x86_encodings_are_libpfms
    check tables_have_the_presets_of_papi with_new_libpfm \
        python3 -B ctests/library/presets/compare_tables_test.py "$decode" "$scratch/presets/encode" "$papi_presets"
fi

an_unknown_cpu_gets_generic_presets_and_a_note() {
    "$decode" --cpu ivb >"$work/out" 2>"$work/note"
    grep -q '^PAPI_TOT_INS,.*,perf::INSTRUCTIONS$' "$work/out"
    grep -q 'no table for "ivb".* spr,' "$work/note"
    "$decode" --cpu arm_thunderx2 >"$work/out"
    grep -q '^PAPI_TOT_INS,.*,INST_RETIRED$' "$work/out"
}
check an_unknown_cpu_gets_generic_presets_and_a_note an_unknown_cpu_gets_generic_presets_and_a_note

needs_perf_events definitions || exit 0

the_sample_keeps_its_meaning() {
    PAPI_CSV_EVENT_FILE=$sample "$decode" -a 2>"$work/remarks" | diff ctests/library/presets/sample.decoded -
    if grep warning "$work/remarks"; then fail "the sample has a bad line"; fi
    PAPI_USER_EVENTS_FILE=$sample "$TEST_PREFIX/bin/papi_avail" -a >"$work/listing"
    grep -A3 'User Defined Events' "$work/listing" | grep '^FAULTS  *0xc0000000  No   Page faults, of both kinds$'
}
check the_sample_keeps_its_meaning the_sample_keeps_its_meaning

# The kernel's CPU clock stands in for each event of a Grace's uncore.
the_groups_show_the_uncore() {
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
if ((EUID != 0)) || ! unshare --mount true 2>/dev/null; then
    skip the_groups_show_the_uncore "this user may not mount and count a whole CPU"
else
    check_with python3 the_groups_show_the_uncore
fi

ask=$scratch/presets/ask
set_uid_programs_ignore_the_variables() {
    for variable in PAPI_USER_EVENTS_FILE PAPI_CSV_EVENT_FILE; do
        [[ $(env "$variable=$sample" "$ask" BOTH) == 'ordinary defined' ]]
        [[ $(env "$variable=$sample" "$ask-privileged" BOTH 2>&1) == 'privileged unknown' ]]
    done
}
# Set-gid raises privileges too, and leaves the program able to read the installation.
cp "$ask" "$ask-privileged"
if chgrp 65534 "$ask-privileged" 2>/dev/null && chmod g+s "$ask-privileged" && [[ $("$ask-privileged" BOTH) == privileged* ]]; then
    check set_uid_programs_ignore_the_variables set_uid_programs_ignore_the_variables
else
    skip set_uid_programs_ignore_the_variables "this user cannot make a set-gid program here"
fi

the_example_of_the_manual_has_no_bad_line() {
    sed -n '/^# Before any CPU line/,/^PRESET/{s/^CPU,spr/CPU,perf/; p;}' docs/presets.md >"$work/events.csv"
    PAPI_USER_EVENTS_FILE=$work/events.csv "$decode" >"$work/out" 2>"$work/remarks"
    if grep warning "$work/remarks"; then fail "the example has a bad line"; fi
    grep -q '^FAULT_BYTES,DERIVED_POSTFIX,N0|4096|\*|,' "$work/out"
    grep -q '^LOADS_PER_1000,' "$work/out"
}
check the_example_of_the_manual_has_no_bad_line the_example_of_the_manual_has_no_bad_line
