# shellcheck shell=bash
# What the suites on the x86-64 guest share. It runs the installation under test as it is.
source ctests/harness/suite.sh
source ctests/guest/x86.sh

job=$scratch/job
mkdir "$job"
cp ctests/harness/run-programs ctests/compatibility/upstream/run-tests "$job"

# require_x86_guest KERNEL: ends the suite, with the reason, unless this host can run the guest.
require_x86_guest() {
    local why
    if [[ $(uname -m) != x86_64 ]]; then
        skip all "the x86-64 guest runs only on an x86-64 host"
    elif ! needs all qemu-system-x86_64 cpio; then
        :
    elif [[ ! -f $x86_guest/root.cpio ]]; then
        missing all "the x86-64 guest (ctests/guest/setup)"
    elif [[ ! -f $x86_guest/vmlinuz-$1 ]]; then
        skip all "Debian no longer offers the guest's $1 kernel"
    else
        build_x86_pmu "$scratch/pmu.so"
        why=$(qemu-system-x86_64 -machine none -accel tcg -display none -monitor stdio \
            -plugin "$scratch/pmu.so,pmu=amd" <<<quit 2>&1 >/dev/null) && return
        missing all "Debian 12's QEMU 7.2 ($(head -n 1 <<<"$why"))"
    fi
    exit 0
}

# on_x86_guest CPU KERNEL COMMAND: runs the tests of COMMAND in a copy of $job.
on_x86_guest() {
    GUEST_CPU=$1 GUEST_KERNEL=$2 GUEST_PREFIX=$TEST_PREFIX ctests/guest/boot "$job" "
        dmesg | grep -q 'NMI watchdog: Enabled' && echo PASS has_the_watchdog || echo FAIL has_the_watchdog
        export TEST_REQUIRE_TOOLS=1
        $3" | sed -uE "s,^(PASS|FAIL|SKIP) ,&$suite/," | tee "$scratch/log"
}

# run_programs_on_x86_guest CPU KERNEL FOLDER...: builds and runs the test programs of each ctests/FOLDER.
run_programs_on_x86_guest() {
    require_x86_guest "$2"
    build_programs "${@:3}" OUT="$job"
    rm -r "$job"/harness{,.a}
    on_x86_guest "$1" "$2" "./run-programs ${*:3}"
}

# did_not_skip TESTS...: the guest is there to run what other machines skip, such as the tests whose names begin so.
did_not_skip() {
    local tests
    for tests in "$@"; do
        check "runs_${tests##*/}" grep -qE "^(PASS|FAIL) $suite/$tests" "$scratch/log"
    done
}
