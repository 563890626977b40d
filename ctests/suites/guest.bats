# The C tests and some of PAPI's own, on an emulated arm64 machine that has a PMU.
source ctests/harness/suite.sh
source ctests/guest/cross.sh

# Of four boots, each happens in the first test that needs its results.
time_limit 2400
job=$scratch/job
cross=(CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar)

setup_file() {
    guest_is_set_up || missing "the arm64 guest (ctests/guest/setup)"
    install_for_guest_quickly "$scratch/prefix"
    make_programs behaviour hardware presets OUT="$job" "${cross[@]}" TEST_PREFIX="$scratch/prefix"
    # These are compiled against Debian's PAPI.
    rm -r "$job"/harness{,.a}
    make_programs differential OUT="$job" "${cross[@]}" TEST_PREFIX="$guest_papi" LDFLAGS="-Wl,-rpath-link,'$guest_papi/lib'"
    cp ctests/harness/compare-programs ctests/compatibility/upstream/run-tests "$job"
}

# boot LOG SCRIPT: if the guest crashes, the tests that have no result fail.
boot() { GUEST_PREFIX=$scratch/prefix ctests/guest/boot "$job" "$2" &>"$scratch/$1.log" || true; }

differential_tests() { basename -s .c ctests/compatibility/differential/*.c | sed 's,^,differential/,'; }
cortex_a57_tests() {
    differential_tests
    c_tests behaviour hardware
}

boot_cortex_a57() {
    boot cortex-a57 "$(chosen cortex_a57_tests | sed -n 's,^differential/,./compare-programs /usr/lib/aarch64-linux-gnu /opt/lib &,p')
        export TEST_REQUIRE_TOOLS=1
        $(chosen cortex_a57_tests | sed '/^differential/d' | as_guest_script)"
}

on_cortex_a57() {
    once boot_cortex_a57
    as_reported "$scratch/cortex-a57.log" "$1"
}
add_tests on_cortex_a57 cortex_a57_tests

# The guest is there to run what other machines skip.
@test "has_a_pmu" {
    once boot_cortex_a57
    grep '^PASS hardware/user_reads/the_owning_thread' "$scratch/cortex-a57.log"
}

# PAPI 7.0 has presets for neither of these CPUs. The first has a table here, and the second, which is
# no real one, has the architectural events.
presets_count=(hardware/counters/{a_loop_takes_two_instructions_an_iteration,overflow_on_cycles_comes_at_every_threshold}
    hardware/libpfm/presets_{count_without,do_not_load}_libpfm hardware/presets/every_preset_that_is_available_counts)

boot_neoverse-n1() {
    ctests/library/presets/encodings "$TEST_PREFIX/bin/papi_decode" '^arm' >"$job/encodings"
    GUEST_CPU=neoverse-n1 boot neoverse-n1 "cut -d, -f1 encodings | presets/encode | diff encodings - >differences &&
        [ -s encodings ] && echo PASS arm_encodings_are_libpfms || echo FAIL arm_encodings_are_libpfms
        sed 's/^/    /' differences
        $(printf '%s\n' "${presets_count[@]}" | as_guest_script)"
}

boot_max() { GUEST_CPU=max,pauth=off boot max "$(printf '%s\n' "${presets_count[@]}" | as_guest_script)"; }

# on_another_cpu CPU/TEST
on_another_cpu() {
    once "boot_${1%%/*}"
    as_reported "$scratch/${1%%/*}.log" "${1#*/}"
}
add_tests on_another_cpu printf '%s\n' neoverse-n1/arm_encodings_are_libpfms "${presets_count[@]/#/neoverse-n1/}" "${presets_count[@]/#/max/}"

boot_for_upstream() {
    build_upstream_tests guest OUT="$job" CROSS=aarch64-linux-gnu- PAPI_PREFIX="$guest_papi"
    # Many of them run for a fixed time, which a slower clock fills with fewer instructions.
    GUEST_SHIFT=5 boot upstream "./run-tests /opt/lib /job/tests $upstream"
}

upstream_test() {
    needs "$debian_examples/ctests" aarch64-linux-gnu-gfortran
    once boot_for_upstream
    as_reported "$scratch/upstream.log" "$1"
}
add_tests upstream_test upstream_tests guest
