# `papi stat` beside `perf stat`, without privileges, under signals and under mpirun.
source ctests/harness/suite.sh

setup_file() {
    needs_perf_events
    build_programs stat PAPI_LIBS=
}

papi=$TEST_PREFIX/bin/papi
workload=$bin/stat/workload
workers=6

# Both read CSV, and print the value of the event $1.
ours() { tr -d '"' | awk -F, -v name="$1" '$1 == "total" && $8 == name { print $10 }'; }
perfs() { awk -F, -v name="$1" '$3 == name || $3 == name ":u" { print $1 }'; }

# near VALUE EXPECTED TOLERANCE
near() {
    if ! { [[ $1 =~ ^[0-9]+$ && $2 =~ ^[0-9]+$ ]] && (($1 >= $2 - $3 && $1 <= $2 + $3)); }; then
        fail "'$1' is not $2 ± $3"
    fi
}

# faults_are_known COMMAND...: COMMAND is papi, and the workload is in $work. Starting and forking
# cost a few faults that vary with the layout of memory.
faults_are_known() {
    local idle busy
    idle=$("$@" stat --csv - "$work/workload" 0 | ours page-faults)
    busy=$("$@" stat --csv - "$work/workload" 5000 | ours page-faults)
    near "$busy" $((idle + workers * 5000)) 40
}

@test "page_faults_agree_with_perf" {
    needs perf
    cp "$workload" "$work"
    faults_are_known "$papi"
    theirs=$(perf stat -x, -e page-faults "$workload" 5000 2>&1 | perfs page-faults)
    near "$("$papi" stat --no-regions --csv - "$workload" 5000 | ours page-faults)" "$theirs" 40
}

@test "tracepoints_agree_with_perf" {
    with_tracefs test -d /sys/kernel/tracing/events/syscalls || skip "only root can mount tracefs, on a kernel that traces system calls"
    needs perf
    # Threads count as forks.
    declare -A known=([syscalls:sys_enter_getppid]=$((workers * 700)) [sched:sched_process_fork]=5 [sched:sched_process_exec]=2)
    events=$(IFS=, && echo "${!known[*]}")
    with_tracefs "$papi" stat -e "$events" --csv "$work/ours" "$workload" 700
    with_tracefs perf stat -e "$events" -x, -o "$work/perfs" "$workload" 700
    for event in "${!known[@]}"; do
        near "$(ours "$event" <"$work/ours")" "${known[$event]}" 0
        near "$(perfs "$event" <"$work/perfs")" "${known[$event]}" 0
    done
}

# Two packages, of which the first one's counter wraps.
@test "energy_is_summed_over_packages" {
    if [[ -e /sys/bus/event_source/devices/power ]] || ! unshare --mount true; then
        skip "only root can fake the RAPL zones, on a machine without a power PMU"
    fi
    for package in 0 1; do
        mkdir -p "$work/class/powercap/intel-rapl:$package"
        cd "$work/class/powercap/intel-rapl:$package"
        echo "package-$package" >name
        echo 99999999 >max_energy_range_uj
        echo 90000000 >energy_uj
    done
    cd "$work/class/powercap"
    unshare --mount sh -c 'mount --bind .. /sys/class && exec "$@"' sh "$papi" stat -g energy --csv "$work/sheet" \
        sh -c 'echo 10000000 1<>intel-rapl:0/energy_uj; echo 95000000 1<>intel-rapl:1/energy_uj'
    [[ $(ours "processor energy" <"$work/sheet") =~ ^(25|25\.0+[0-9]?|24\.99999+[0-9]?)$ ]]
}

as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

@test "the_doctor_says_why_there_are_no_tracepoints" {
    with_tracefs test -d /sys/kernel/tracing/events/sched || skip "only root can mount tracefs, on a kernel that has it"
    open_the_folders
    cp -r "$TEST_PREFIX"/{bin,lib} "$work"
    chmod -R a+rX "$work"
    cd "$work"
    with_tracefs bin/papi doctor | grep -E '^  Tracepoints +yes'
    # shellcheck disable=SC2016
    unshare --mount sh -c 'umount -l -a -t tracefs,debugfs; exec "$0" doctor' bin/papi |
        grep -E '^  Tracepoints +no +tracefs is not mounted; .*mount -t tracefs'
    local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    if with_tracefs "${nobody[@]}" test -r /sys/kernel/tracing/events/header_page; then
        skip "every user may read tracefs here"
    fi
    with_tracefs "${nobody[@]}" bin/papi doctor |
        grep -E '^  Tracepoints +no +this user may not read tracefs; .*remount'
}

@test "an_ordinary_user_counts_too" {
    ((EUID == 0 && $(</proc/sys/kernel/perf_event_paranoid) <= 2)) ||
        skip "only root can become another user, on a kernel that lets all count"
    open_the_folders
    cp -r "$TEST_PREFIX"/{bin,lib} "$workload" "$work"
    chmod -R a+rX "$work"
    cd "$work"
    faults_are_known as_nobody bin/papi
    # Only the kernel sees context switches, so this user gets them by other means.
    as_nobody bin/papi stat sleep 0.01 2>&1 | tee table
    grep -E 'context-switches +[1-9]' table
    # The kernel takes the counters away from a program that this user may not read.
    chmod 711 workload
    as_nobody bin/papi stat -e page-faults ./workload 1 2>&1 | tee table
    grep -E 'page-faults +- ' table
    grep 'the kernel does not let this user count' table
    # So it does from such a child, of which only the CPU time is known.
    install -m 755 "$bin/stat/busy" .
    as_nobody bin/papi stat -e page-faults sh -c './busy && true' 2>&1 | tee table
    if grep 'set-uid' table; then fail "a false alarm"; fi
    chmod 711 busy
    as_nobody bin/papi stat -e page-faults sh -c './busy && true' 2>&1 | tee table
    tr -s ' \n' ' ' <table | grep 'they miss [0-9,]* ms of CPU time'
}

@test "each_signal_arrives_once" {
    needs pgrep setsid
    coproc setsid "$papi" stat -q "$bin/stat/signal_count"
    job=$COPROC_PID
    teardown() { kill -KILL -- "-$job" && { wait "$job" || true; }; }
    read -rt 20 <&"${COPROC[0]}"
    # A signal that comes in the first moments is always passed on.
    for _ in {1..200}; do
        if pgrep -P "$job" signal-probe; then break; fi
        sleep 0.1
    done
    expected=0
    for target in "$job" "-$job" "-$job" "$job"; do
        kill -s RTMIN -- "$target"
        kill -s RTMIN+1 "$job"
        read -rt 20 count <&"${COPROC[0]}"
        near "$count" $((++expected)) 0
    done
}

@test "each_rank_writes_a_file" {
    needs mpirun.openmpi
    cd "$work"
    # shellcheck disable=SC2016 # Each rank's shell expands it.
    on_ranks 4 "$papi" stat -o run --csv all.csv -- sh -c 'exec "$0" $((OMPI_COMM_WORLD_RANK * 1000))' "$workload" 2>table
    diff <(ls -A run) <(printf 'rank_%06d.json\n' 0 1 2 3)
    near "$(grep -c '^Counts for' table)" 1 0
    near "$(ours page-faults <all.3.csv)" $(($(ours page-faults <all.csv) + workers * 3000)) 60
}

@test "manuals_are_installed" {
    for page in papi papi-{stat,report,list,doctor}; do
        grep -q "^\.TH $page 1" "$TEST_PREFIX/share/man/man1/$page.1"
    done
    # shellcheck source=/dev/null
    source "$TEST_PREFIX/share/bash-completion/completions/papi"
    COMP_WORDS=(papi stat --rep) COMP_CWORD=2
    _papi papi --rep stat
    [[ ${COMPREPLY[*]} == --repeat ]]
}
