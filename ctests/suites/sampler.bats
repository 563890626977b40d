# `papi record` changes no program, and its profiles are true, for root and for an ordinary user alike.
# shellcheck disable=SC2016 # Inner shells expand these.
source ctests/harness/suite.sh

sources=$PWD/ctests/tools/record
cflags=(-O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -pthread)
papi=$scratch/prefix/bin/papi
habits=$scratch/habits
phases=$scratch/phases
time_limit 200

setup_file() {
    needs_perf_events
    # Another user may not reach the installation.
    mkdir -p "$scratch"/prefix/{bin,lib}
    cp "$TEST_PREFIX/bin/papi" "$scratch/prefix/bin"
    cp -r "$TEST_PREFIX/lib/papi" "$scratch/prefix/lib"
    cc "${cflags[@]}" "$sources/habits.c" -o "$habits" -Wl,-z,now
    cc "${cflags[@]}" "$sources/phases.c" -o "$phases"
}

setup() {
    ulimit -c 0
    open_the_folders
    chmod 777 "$work"
    cd "$work"
}

# as_user COMMAND...: as nobody if we are root, and else as we are.
as_user() {
    if ((UID == 0)); then setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; else "$@"; fi
}

# record ARGUMENT...: as an ordinary user.
record() {
    local status=0
    as_user "$papi" record "$@" 2>messages || status=$?
    cat messages >&2
    return $status
}

# share PATTERN LEAST MOST [FLAG...]: of the samples. Unlike check-share, it includes those in the kernel.
share() {
    "$papi" report papi-profile.json --folded "${@:4}" | sed '/<not sampled>/d; s/<kernel>/kernel/' |
        "$sources/check-share" "$1" "$2" "$3"
}

# goes_unnoticed CASE [EVENTS...]
goes_unnoticed() {
    local events
    "$habits" "$1"
    for events in task-clock real-time "${@:2}"; do record -e "$events" "$habits" "$1"; done
}

@test "handlers_get_only_their_own_signals" { goes_unnoticed handlers task-clock@100us page-faults@1; }
@test "a_coroutines_stack_is_not_overrun" { goes_unnoticed coroutine task-clock@100us; }
@test "the_programs_signal_stack_is_its_own" { goes_unnoticed signal_stack task-clock@100us; }
@test "no_wait_is_cut_short" { goes_unnoticed waits task-clock:uk@100us real-time@100us; }
@test "no_descriptor_is_taken" { goes_unnoticed descriptors; }
@test "a_limit_on_addresses_is_enough" { goes_unnoticed addresses; }
@test "no_thread_of_ours_keeps_a_process_alive" { goes_unnoticed leaves_main; }

@test "blocked_signals_stay_blocked_and_the_code_is_sampled" {
    goes_unnoticed masks task-clock
    share 'is_still_blocked;compute' 80 100
    record "$phases" masked_handler
    share 'in_handler;first' 80 100
}

# All of it counts when a program locks its memory.
@test "little_is_mapped_into_a_process" {
    kib() { "$@" awk '/VmSize/ { print $2 }' /proc/self/status; }
    (($(kib record) - $(kib env) < 8000))
}

@test "a_seccomp_filter_is_obeyed" {
    goes_unnoticed forbids_timers page-faults
    grep 'seccomp filter .*, and from then on was not sampled' messages
    goes_unnoticed forbids_events page-faults task-clock@100us
    share '^compute' 30 100
}

@test "the_library_needs_only_the_c_library" {
    finds_nothing libgcc <(readelf -d "$TEST_PREFIX/lib/papi/libpapi-record.so")
}

@test "time_in_the_kernel_has_its_caller_however_long_the_calls" {
    for event in task-clock task-clock@500us; do
        record -e $event "$phases" kernel
        share '^main;long_calls;.*kernel$' 40 60
        share '^main;short_calls;.*kernel$' 15 35
        share '^main;first$' 15 35
    done
    record -e task-clock:u "$phases" kernel
    share kernel 0 0
}

@test "short_threads_get_their_share" {
    record "$phases" short_threads
    "$papi" report --folded papi-profile.json | grep '^short_life;' >folded
    "$sources/check-share" first 27 73 <folded
}

@test "a_constructor_and_code_with_only_debug_frame_have_call_paths" {
    cc "${cflags[@]}" -I"$sources" -fno-asynchronous-unwind-tables -shared -fPIC -x c - -o libtables.so <<'END'
#include "work.h"
KEPT static void fill(void) { COMPUTE(0.3); }
__attribute__((constructor)) static void make_tables(void) { fill(); __asm__(""); }
END
    cc -x c - -o program -L. -Wl,--no-as-needed,-rpath,"$work" -ltables <<<'int main(void) { return 0; }'
    record ./program
    share 'make_tables;fill' 80 100
    share partial 0 10
}

@test "real_time_tells_sleeping_from_waiting_for_a_cpu" {
    record -e real-time "$phases" sleepy
    share '^main;naps;.*<sleeping>$' 30 85
    share never_runs 0 0
    share 'never_runs;.*<sleeping>$' 30 55 --by thread
    [[ -e /proc/self/schedstat ]] || skip "this kernel does not tell the time in its queue"
    record -e real-time "$phases" crowded
    share '<waiting for a CPU>$' 35 100
    share '<sleeping>$' 0 15
}

@test "cpu_time_needs_no_perf_events" {
    cc "${cflags[@]}" "$sources/refusing.c" -o refusing
    for event in task-clock task-clock@100us; do
        ./refusing "$papi" record -e $event "$phases" threads
        share '^worker;second' 60 90
    done
    if ./refusing "$papi" doctor >findings; then fail "the doctor has found counters"; fi
    grep -E '^  Programs +no +a seccomp filter forbids perf_event_open' findings
    grep -E '^  Profiles +some +.*can sample CPU time' findings
    cc -static -x c - -o static <<<'int main(void) { return 0; }'
    if ./refusing "$papi" record ./static 2>messages; then fail "it has succeeded without a sample"; fi
    grep 'a program that is static.* was not sampled' messages
}

# from_outside ARGUMENT...: the program is that of phases.c.
from_outside() {
    record "$@" threads
    share '^main;first' 10 40
    share '^worker;second' 55 90
}

@test "a_static_program_is_sampled_from_outside" {
    cc "${cflags[@]}" -static "$sources/phases.c" -o static
    from_outside ./static
    from_outside sh -c './static "$0" && true'
    record -e minor-faults@1 ./static threads
    share 'main;.*pthread_create' 1 100
}

@test "a_static_programs_children_are_sampled_once" {
    cc -static -x c - -o launcher <<<$'#include <stdlib.h>\nint main(int count, char **words) { return !!system(words[count - 1]); }'
    record ./launcher "$phases threads"
    "$papi" report --folded papi-profile.json | awk '{ sum += $NF } END { print sum; exit !(sum > 0.6e9 && sum < 1.2e9) }'
}

@test "a_program_with_thread_sanitizer_is_sampled_from_outside" {
    cc "${cflags[@]}" -fsanitize=thread "$sources/phases.c" -o sanitized
    ./sanitized masked_handler || skip "ThreadSanitizer does not run on this kernel"
    record ./sanitized threads
    finds_nothing ThreadSanitizer messages
    share 'worker;second' 50 90
}

@test "go_has_call_paths" {
    needs go
    cat >fib.go <<'END'
package main

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func main() { println(fib(40)) }
END
    GOCACHE=$work/cache GOPROXY=off go build -o fib fib.go
    record ./fib
    share 'main\.main;main\.fib' 70 100
}

@test "the_kernels_functions_show_where_that_is_permitted" {
    ((UID == 0)) && ! grep -q '^0000000000000000 T' /proc/kallsyms || skip "needs the right to see the kernel's addresses"
    "$papi" record --outside "$phases" kernel
    share '^main;long_calls;.*kernel;.*read.* \[kernel\]' 35 60
}

@test "attaches_to_a_running_process_and_leaves_it_running" {
    as_user "$phases" endless 3>&- &
    until [[ -e ready ]]; do sleep 0.05; done
    pid=$(pgrep -f "^$phases endless")
    for until in '--duration 0.4s' 'sleep 0.4'; do
        # shellcheck disable=SC2086
        record -p "$pid" $until
        share '^main;first|^worker;second' 80 100
    done
    timeout --preserve-status -s INT 1 "$papi" record -p "$pid"
    # On a busy machine the worker has not finished yet.
    share '^main;first|^worker;second' 80 100
    kill "$pid"
    wait $! || true
    if record -p "$pid"; then fail "it has attached to nothing"; fi
    grep 'there is no process' messages
}

@test "a_profile_divides_by_thread_process_and_library" {
    record sh -c '"$0" threads && true' "$phases"
    share '^thread [0-9]+ worker on CPUs? [-0-9,]+;worker;second' 55 90 --by thread
    share '^process [0-9]+ phases;' 85 100 --by process
    share '^phases;' 75 100 --by library
}

@test "a_profile_is_cut_by_time_and_divided_by_region" {
    cc "${cflags[@]}" -DWITH_REGIONS "$sources/phases.c" -o program -I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" -lpapi
    with_our_libraries "$papi" record ./program in_turn
    share "main;second" 0 0 --to 1s
    share "main;second" 85 100 --from 1.2s
    share '^region setup;main;first' 5 70 --by region
    share '^region setup;main;second' 0 0 --by region
    share '^<no region>;main;second' 30 95 --by region
}

@test "delay_and_duration_choose_a_part" {
    record --delay 1.2s "$phases" in_turn
    share "main;second" 85 100
    record --duration 1s "$phases" in_turn
    share "main;second" 0 0
    share first 50 100
}

@test "the_ranks_of_a_job_that_it_starts_are_told_apart" {
    needs mpirun.openmpi
    "$papi" record mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 2 "$phases" by_rank
    "$papi" report papi-profile.json | grep 'in 2 ranks'
    "$papi" report papi-profile.json --view flat | awk '$NF == "first" { print; is_right = $8 == 1 && $7 > 1.8 * $5 } END { exit !is_right }'
}
