# shellcheck shell=bash
# The C tests and some of PAPI's own, on an emulated arm64 machine that has a PMU.
source ctests/harness/suite.sh
source ctests/guest/cross.sh

if ! guest_is_set_up; then
    missing all "the arm64 guest (ctests/guest/setup)"
    exit
fi

job=$scratch/job
install_for_guest_quickly "$scratch/prefix"
mkdir "$job"
cp ctests/harness/{run,compare}-programs ctests/compatibility/upstream/run-tests "$job"

cross=(OUT="$job" CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar)
build_programs behaviour hardware presets "${cross[@]}" TEST_PREFIX="$scratch/prefix"
# From here on, programs are compiled against Debian's PAPI.
rm -r "$job"/harness{,.a}
build_programs differential "${cross[@]}" TEST_PREFIX="$guest_papi" LDFLAGS="-Wl,-rpath-link,'$guest_papi/lib'"

# boot LABEL COMMAND
boot() { GUEST_PREFIX=$scratch/prefix ctests/guest/boot "$job" "$2" | sed -uE "s,^(PASS|FAIL|SKIP) ,&$1/,"; }

boot guest "./compare-programs differential differential /usr/lib/aarch64-linux-gnu /opt/lib
    TEST_REQUIRE_TOOLS=1 ./run-programs behaviour hardware" | tee "$scratch/log"
# The guest is there to run what other machines skip.
check has_a_pmu grep -q '^PASS guest/hardware/user_reads/the_owning_thread' "$scratch/log"

# PAPI 7.0 has presets for neither of these CPUs. The first has a table here, and the second, which is
# no real one, has the architectural events.
presets_count="hardware/counters a_loop_takes_two_instructions_an_iteration overflow_on_cycles_comes_at_every_threshold
    hardware/libpfm presets_count_without_libpfm presets_do_not_load_libpfm
    hardware/presets every_preset_that_is_available_counts || [ \$? = 1 ]"
ctests/library/presets/encodings "$TEST_PREFIX/bin/papi_decode" '^arm' >"$job/encodings"
GUEST_CPU=neoverse-n1 boot guest/neoverse-n1 "cut -d, -f1 encodings | presets/encode | diff encodings - &&
    [ -s encodings ] && echo PASS arm_encodings_are_libpfms || echo FAIL arm_encodings_are_libpfms
    $presets_count"
GUEST_CPU=max,pauth=off boot guest/max "$presets_count"

if needs upstream "$debian_examples/ctests" aarch64-linux-gnu-gfortran; then
    mapfile -t tests < <(grep -v '^#' ctests/compatibility/upstream/guest.txt)
    make --silent --no-print-directory -C ctests/compatibility/upstream -j "$(nproc)" OUT="$job" TESTS="${tests[*]}" \
        CROSS=aarch64-linux-gnu- PAPI_PREFIX="$guest_papi"
    # Many of them run for a fixed time, which a slower clock fills with fewer instructions.
    GUEST_SHIFT=5 boot guest "./run-tests /opt/lib /job/tests ${tests[*]}"
fi
