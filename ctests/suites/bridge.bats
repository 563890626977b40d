# PAPI_BRIDGE: the components of a real PAPI as ours.
# shellcheck disable=SC2030,SC2031 # Variables of one test.
source ctests/harness/suite.sh
source ctests/tools/runs/common.sh

sources=$PWD/ctests/components/bridge
avail=$TEST_PREFIX/bin/papi_component_avail
unset PAPI_EVENTS

setup_file() {
    needs "$site_papi" "$debian_papi"
    build cc program.c program
}

setup() {
    cd "$work"
    local folder=components/lustre/fake_proc/fs/lustre/llite/scratch-0
    mkdir -p $folder
    echo 'read_bytes 1 samples [bytes] 1 1 1000' >$folder/stats
    echo 'read but discarded 0' >$folder/read_ahead_stats
    export PAPI_BRIDGE=$site_papi
}

@test "counts_describes_and_writes_beside_ours" { "$scratch/program"; }

@test "works_under_a_sanitizer" {
    build cc program.c sanitized -fsanitize=address
    "$scratch/sanitized"
}

@test "debians_utilities_list_and_count_on_our_library" {
    needs /usr/bin/papi_native_avail
    with_our_libraries /usr/bin/papi_native_avail -i example >listing
    grep 'example:::EXAMPLE_CONSTANT' listing
    with_our_libraries /usr/bin/papi_component_avail | grep 'example.*(bridged)'
    with_our_libraries /usr/bin/papi_command_line example:::EXAMPLE_CONSTANT | grep -E 'EXAMPLE_CONSTANT :\s+42'
}

@test "works_in_regions_and_under_papi_stat" {
    local event=lustre:::scratch-0/stats_llread
    PAPI_EVENTS=$event "$scratch/program" io
    is "$(total io $event papi_hl_output)" 4096
    echo 'read_bytes 1 samples [bytes] 1 1 1000' | tee components/lustre/*/fs/lustre/llite/*/stats
    "$papi" stat -e $event,example:::EXAMPLE_CONSTANT -o run -- "$scratch/program" io
    is "$(total io $event run)" 4096
    is "$(total '(whole command)' $event run)" 4096
    is "$(total '(whole command)' example:::EXAMPLE_CONSTANT run)" 42
}

@test "ours_wins_unless_it_is_disabled" {
    "$avail" | finds_nothing -E '^Name: +io .*bridged'
    PAPI_DISABLE_COMPONENTS=io,example "$avail" | sed -n '/^Active/,$p' >active
    grep -E '^Name: +io .*bridged' active
    finds_nothing example active
    PAPI_DISABLE_COMPONENTS=io "$TEST_PREFIX/bin/papi_command_line" io:::wchar | grep -E 'wchar :\s+[0-9]'
}

@test "a_failing_component_gives_its_reason" {
    rm -r components
    "$avail" | grep -A 1 '^Name: *lustre' | grep 'PAPI_BRIDGE says: .*[Ll]ustre'
}

@test "both_layouts_load_and_add_nothing_that_we_have" {
    needs "$papi_72/lib/libpapi.so"
    for PAPI_BRIDGE in "$debian_papi" "$papi_72/lib/libpapi.so"; do
        PAPI_DISABLE_COMPONENTS=perf_event_uncore "$avail" >listing 2>errors
        [[ ! -s errors ]]
        is "$(grep -c '^Name: *perf_event_uncore.*(bridged)' listing)" 1 2
        finds_nothing -E '^Name: +(bridge|sysdetect .*bridged)|PAPI_DISABLE_COMPONENTS.*says|says.*PAPI_DISABLE|not PAPI 7' listing
    done
}

@test "a_wrong_file_gives_a_reason" {
    head -c 5000 "$site_papi" >cut.so
    mkfifo pipe
    while read -r PAPI_BRIDGE reason; do
        "$avail" | grep -A 1 '^Name: *bridge' | grep "$reason"
    done <<END
absent.so cannot be read
cut.so no PAPI
pipe no PAPI
. no PAPI
$TEST_PREFIX/lib/libsde.so no PAPI
$TEST_PREFIX/lib/libpapi.so.7.0 rpapi's own
END
}

@test "a_program_on_that_papi_keeps_its_components" {
    needs /usr/bin/papi_component_avail
    /usr/bin/papi_component_avail >alone
    PAPI_BRIDGE=$debian_papi PAPI_COMPONENT_PATH=$TEST_PREFIX/lib/papi/examples "$papi" stat -q -e example:::DIAL -- /usr/bin/papi_component_avail >counted
    diff <(grep -A 99 Compiled alone) <(grep -A 99 Compiled counted)
}
