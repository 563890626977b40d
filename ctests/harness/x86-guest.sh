# shellcheck shell=bash
# What the suites on the x86-64 guest share. It runs the installation under test as it is. One boot in setup_file
# runs all the chosen tests, and each test of bats then looks up its result.
source ctests/harness/suite.sh
source ctests/guest/x86.sh

job=$scratch/job

# needs_x86_guest KERNEL
needs_x86_guest() {
    local why
    [[ $HOSTTYPE == x86_64 ]] || skip "the x86-64 guest runs only on an x86-64 host"
    needs qemu-system-x86_64 cpio
    [[ -f $x86_guest/root.cpio ]] || missing "the x86-64 guest (ctests/guest/setup)"
    [[ -f $x86_guest/vmlinuz-$1 ]] || skip "Debian no longer offers the guest's $1 kernel"
    build_x86_pmu "$scratch/pmu.so"
    why=$(qemu-system-x86_64 -machine none -accel tcg -display none -monitor stdio \
        -plugin "$scratch/pmu.so,pmu=amd" <<<quit 2>&1 >/dev/null) || missing "Debian 12's QEMU 7.2 ($(head -n 1 <<<"$why"))"
}

# boot CPU KERNEL SCRIPT: in a copy of $job. If the guest crashes, the tests that have no result fail.
boot() {
    GUEST_CPU=$1 GUEST_KERNEL=$2 GUEST_PREFIX=$TEST_PREFIX ctests/guest/boot "$job" "
        dmesg | grep -q 'NMI watchdog: Enabled' && echo PASS has_the_watchdog || echo FAIL has_the_watchdog
        export TEST_REQUIRE_TOOLS=1
        $3" &>"$scratch/log" || true
}

on_guest() { as_reported "$scratch/log" "$1"; }
add_tests on_guest echo has_the_watchdog

# add_c_tests CPU KERNEL FOLDER...
add_c_tests() {
    cpu=$1 kernel=$2 folders=("${@:3}")
    add_tests on_guest c_tests "${folders[@]}"
}

setup_file() {
    needs_x86_guest "$kernel"
    build_programs "${folders[@]}"
    mkdir "$job"
    cp -r "${folders[@]/#/$bin/}" "$job"
    boot "$cpu" "$kernel" "$(chosen c_tests "${folders[@]}" | as_guest_script)"
}

# did_not_skip TESTS: the guest is there to run what other machines skip, such as the tests whose names begin so.
did_not_skip() { grep -E "^(PASS|FAIL) $1" "$scratch/log"; }
