# `papi record` on programs whose profiles are known, at -O2 and without frame pointers.
source ctests/harness/suite.sh

papi=$TEST_PREFIX/bin/papi
sources=$PWD/ctests/tools/record
cflags=(-O2 -g -fomit-frame-pointer -Wall -Wextra -Werror -pthread)
with_libsde=(-I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" -lsde "-Wl,-rpath,$TEST_PREFIX/lib")

setup_file() {
    needs_perf_events
    needs g++
    cc "${cflags[@]}" "$sources/split.c" -o "$scratch/split" "${with_libsde[@]}"
    cc "${cflags[@]}" "$sources/awkward.c" -o "$scratch/awkward" -ldl "-Wl,-z,lazy,--enable-new-dtags,-rpath,$scratch"
    g++ "${cflags[@]}" "$sources/plugin.cpp" -o "$scratch/libplugin.so" -shared -fPIC
    g++ "${cflags[@]}" "$sources/churn.cpp" -o "$scratch/churn" -ldl
}

# record ARGUMENT...: the profile and the messages go to $work.
record() {
    local status=0
    "$papi" record -o "$work/profile.json" "$@" 2>"$work/messages" || status=$?
    cat "$work/messages" >&2
    return $status
}
folded() { "$papi" report --folded "$@" "$work/profile.json" 2>/dev/null; }
# share PATTERN LEAST MOST [FLAG...]
share() { folded "${@:4}" | "$sources/check-share" "$1" "$2" "$3"; }

# has_split ROOT [FLAG...]
has_split() {
    share "^$1;one;leaf" 7 13 "${@:2}"
    share "^$1;two;leaf" 17 23 "${@:2}"
    share "^$1;seven;leaf" 67 73 "${@:2}"
}

# split EVENT WORK HOW ROOT
split() {
    record -e "$1" "$scratch/split" "$2" "$3"
    has_split "$4"
}

# sde_is_split HOW ROOT: each function gets its increments to within a period, and none is lost.
sde_is_split() {
    record -e sde:::split::steps@101 "$scratch/split" sde "$1"
    folded | awk -v root="$2" '
        function is_near(name, count) { return (got[root ";" name ";leaf"] - count) ^ 2 < 101 ^ 2 }
        { print; got[$1] = $NF; sum += $NF }
        END { exit !(is_near("one", 1e5) && is_near("two", 2e5) && is_near("seven", 7e5) && sum == 1e6) }'
    finds_nothing -E 'leaves out|call stack is unknown' "$work/messages"
}

@test "tells_of_a_misspelt_sde" {
    record -e sde:::split::steps@101 -e sde:::split::stpes@101 "$scratch/split" sde
    grep 'check its spelling' "$work/messages" >"$work/doubts"
    grep -F sde:::split::stpes "$work/doubts"
    [[ $(wc -l <"$work/doubts") == 1 ]]
}

@test "two_events_at_once" {
    record -e page-faults@11 -e task-clock "$scratch/split" faults
    has_split main --metric page-faults
    # The values add up to the count: 40,000 faults, and those of starting.
    folded --metric page-faults | awk '{ sum += $NF } END { print sum; exit !(sum >= 40000 && sum < 40500) }'
    grep -q . <(folded --metric task-clock)
}

# outlasts HOW STATUS
outlasts() {
    local status=0
    ulimit -c 0
    record -e page-faults "$scratch/split" faults "$1" || status=$?
    ((status == $2)) || fail "the status is $status"
    has_split main
}

# A batch system warns every process of the job, and then kills them all.
@test "outlasts_a_time_limit" {
    mkfifo "$work/said"
    "$papi" record -o "$work/profile.json" -e page-faults "$scratch/split" faults wait >"$work/said" &
    read -r <"$work/said"
    kill -TERM $!
    for _ in {1..600}; do [[ -e $work/profile.json ]] || sleep 0.1; done
    kill -KILL $!
    has_split main
}

# awkward CASE PATTERN [MESSAGE]: nearly all samples match PATTERN.
awkward() {
    record -e task-clock@200us "$scratch/awkward" "$1"
    share "$2" 90 100
    [[ -z ${3:-} ]] || grep -q "$3" "$work/messages"
}

@test "unwinds_lazy_binding" {
    LD_BIND_NOT=1 awkward calling '^main;calling'
}

# The profiler's own work as a library is loaded is called from code without unwind tables.
@test "unwinds_the_start_of_a_library" {
    [[ $HOSTTYPE == x86_64 ]] || skip "only x86-64 has this"
    record -e task-clock@50us "$scratch/awkward" loading
    share '^main;loading;.*;__gmon_start__' 1 100
    share '^<partial call path>;__gmon_start__' 0 0
}

@test "shows_no_wrapper" {
    record -e minor-faults@1 "$scratch/awkward" crowd
    folded >"$work/stacks"
    grep -q 'crowd;pthread_create' "$work/stacks"
    finds_nothing 'pthread_create;pthread_create' "$work/stacks"
}

@test "shares_the_signal_with_papi_overflow" {
    cc "${cflags[@]}" "$sources/overflowing.c" -o "$work/program" "${with_libsde[@]}" -lpapi
    record -e task-clock@200us "$work/program"
    share '^main;spin$' 80 100
    finds_nothing SIGURG "$work/messages"
}

# Only a sample that follows a pause reads the clock.
@test "most_samples_make_no_system_call" {
    needs /proc/self/io
    reads=$(record -e task-clock@100us "$scratch/awkward" reads)
    samples=$(sed -n 's/^papi: \([0-9]*\) samples of.*/\1/p' "$work/messages")
    ((2 * reads < samples)) || fail "expected fewer reads than half of $samples samples, not $reads"
}

@test "a_child_that_is_not_followed_is_no_silent_gap" {
    record sh -c "env -i $scratch/split time && true"
    grep 'No samples were taken during' "$work/messages"
    share '^<not sampled>$' 80 100
    record sh -c "$scratch/split time && true"
    finds_nothing 'No samples were taken during' "$work/messages"
}

@test "the_tree_grows_with_paths_and_not_with_processes" {
    nodes() { grep -o '"frame"' "$work/profile.json" | wc -l; }
    # shellcheck disable=SC2016
    repeat() { record -e minor-faults@1 sh -c 'for i in $(seq $1); do "$0" --version; done' "$(type -P true)" "$1" >/dev/null; }
    repeat 20
    few=$(nodes)
    repeat 200
    (($(nodes) < 2 * few)) || fail "$few nodes have become $(nodes)"
}

@test "survives_10000_samples_a_second_20_times" {
    for _ in {1..20}; do
        timeout 60 "$papi" record -q -o "$work/profile.json" -e task-clock@100us "$scratch/churn" "$scratch/libplugin.so" "${CHURN_MS:-300}"
    done
    share 'throw|allocate|load|make_' 50 100
}

@test "each_rank_has_a_file" {
    needs mpirun.openmpi
    on_ranks 2 "$papi" record -o "$work/run.json" -e page-faults "$scratch/split" faults
    "$papi" report --folded "$work"/run{,.1}.json | awk '/;seven;/ { sum += $NF } END { print sum; exit !(sum > 53000 && sum < 59000) }'
}

@test "sampling_neither_allocates_nor_locks" {
    build_programs "$bin/record/allocations" LDLIBS=-lsde
    local event
    for event in task-clock task-clock@100us page-faults@3 real-time sde:::work::steps@101; do
        with_our_libraries record -e $event "$bin/record/allocations"
        grep -q work_at <(folded)
    done
}

@test "a_sanitized_program_runs" {
    cc "${cflags[@]}" -fsanitize=address "$sources/split.c" -o "$work/split" "${with_libsde[@]}"
    record -e task-clock@1ms "$work/split" time threads
    has_split '.*repeat'
}

# keeps_out_of_redirections EVENT: a forked child closes the descriptors that it takes for ours.
keeps_out_of_redirections() {
    seq 3 >"$work/in"
    # shellcheck disable=SC2016
    record -e "$1" bash -c 'exec 3>"$0/out" 4<"$0/in"; (echo a >&3); cat <&4 >&3; echo b >&3' "$work"
    diff "$work/out" - <<<$'a\n1\n2\n3\nb'
}

@test "leaves_descriptors_to_the_program" {
    ulimit -n 64
    record "$scratch/awkward" crowd
    finds_nothing ulimit "$work/messages"
    record -e page-faults "$scratch/awkward" crowd
    grep -q 'raise ulimit -n' "$work/messages"
}

@test "a_limit_on_files_only_shrinks_the_tree" {
    ulimit -f 4000
    split page-faults faults alone main
}

@test "outlasts_a_full_disk" {
    ! TMPDIR=$work "$papi" record -o /dev/full -e page-faults "$scratch/split" faults 2>"$work/messages" || fail "it succeeded"
    mv "$(sed -n 's/.*the results are in \(.*\) instead/\1/p' "$work/messages")" "$work/profile.json"
    has_split main
}

# samples_on CASE
samples_on() {
    record -e task-clock@50us "$scratch/awkward" "$1"
    finds_nothing 'no samples of task-clock' "$work/messages"
}

@test "overwrites_no_program" {
    cp "$scratch/split" "$work/profile.json"
    ! record "$work/profile.json" faults || fail "it succeeded"
    cmp "$scratch/split" "$work/profile.json"
}

# refused EVENT MESSAGE: before the command runs.
refused() {
    local status=0
    record -e "$1" touch "$work/ran" || status=$?
    ((status == 125)) || fail "the status is $status"
    grep -q "$2" "$work/messages"
    [[ ! -e $work/ran && ! -e $work/profile.json ]]
}

@test "time_is_split" { split task-clock@250us time alone main; }
@test "time_is_split_among_threads" { split task-clock@250us time threads repeat; }
@test "faults_are_split" { split page-faults faults alone main; }
@test "faults_are_split_across_a_fork" { split page-faults faults fork 'main;with_a_child;repeat'; }
@test "faults_are_split_across_an_exec" { split page-faults faults exec 'main;repeat'; }
@test "an_sde_is_split_among_threads" { sde_is_split threads repeat; }
@test "an_sde_is_split_across_a_fork" { sde_is_split fork 'main;with_a_child;repeat'; }
@test "an_sde_is_split_across_a_threads_fork" { sde_is_split thread-fork 'with_a_child;repeat'; }
@test "outlasts_a_crash" { outlasts crash 139; }
@test "outlasts_a_kill" { outlasts kill 137; }
@test "follows_dlopen" { awkward library '^main;.*spin_in_plugin$'; }
@test "follows_c11_threads" { awkward c11 '^spin_in_c11_thread;spin$'; }
@test "unwinds_a_realigned_frame" { awkward realigned '^main;realigned;spin$'; }
@test "cuts_no_sleep_short" { awkward sleeping '^main;'; }
@test "keeps_the_end_of_a_deep_stack" { awkward deep '^<partial call path>;recurse;.*;spin$' 'call stack is incomplete'; }
@test "survives_small_stacks" { awkward small_stack '^spin_in_thread;spin$'; }
@test "reads_no_foreign_stack" { awkward coroutine '^<partial call path>;spin$' 'call stack is incomplete'; }
@test "survives_a_longjmp_from_a_handler" { samples_on jumping; }
@test "survives_cancellation" { samples_on cancelling; }
@test "tells_of_a_stolen_signal" { awkward stealing '^<not sampled>$' 'took over SIGURG'; }
@test "samples_a_program_that_ignores_the_signal" { awkward ignoring '^spin_in_thread;spin$'; }
@test "keeps_out_of_redirections" { keeps_out_of_redirections task-clock; }
@test "polled_events_keep_out_of_redirections" { keeps_out_of_redirections net:::lo:rx:bytes; }
@test "refuses_an_unknown_event" { refused page-fualts 'did you mean'; }
@test "refuses_too_short_a_period" { refused task-clock@1us 'at least'; }

@test "unwinds_a_signal_handler" {
    [[ $HOSTTYPE == x86_64 ]] || skip "only x86-64 has this"
    awkward handler '^main;.*;spin_in_handler;spin$'
}

@test "a_sample_that_outlasts_its_period_lets_the_program_run" {
    local events
    for events in task-clock@50us real-time@50us task-clock@50us,real-time@50us; do
        timeout -s KILL 200 "$papi" record -o "$work/profile.json" -e $events "$scratch/awkward" costly
        share 'spin$|spin;<|^<profiler>' 80 100
        share 'spin$|spin;<' 1 100
    done
}
