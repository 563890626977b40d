# One run of a program gives the same counts to our library and to perf stat.
source ctests/harness/suite.sh

# agrees EVENT LEAST SLACK: the work causes at least LEAST events. perf also sees the program begin
# and end, which may add SLACK.
agrees() {
    local ours perfs
    with_our_libraries with_tracefs perf stat -x, -o "$work/perf" -e "$1" "$bin/workloads/kernel_events" "$1" >"$work/ours"
    ours=$(cut -d, -f1 "$work/ours")
    perfs=$(grep -o '^[0-9]\+' "$work/perf")
    ((ours >= $2 && perfs >= ours && perfs <= ours + $3)) || fail "we count $ours, and perf $perfs"
    (($3 > 0 || ours == $2)) || fail "both count $ours, not $2"
}

setup_file() {
    needs perf unshare
    needs_perf_events
    with_tracefs perf stat -e syscalls:sys_enter_write,cs:k,mem:0x1000:w true ||
        skip "this user or kernel cannot count tracepoints and breakpoints"
    build_programs workloads
}

@test "tracepoint" { agrees syscalls:sys_enter_write 200 0; }
@test "breakpoint" { agrees mem:0x10000000:w 600 0; }
@test "context_switches" { agrees context-switches 190 100; }
