# A run's results outlast its end, stay apart from those of other runs, and hold no impossible number.
# shellcheck disable=SC2016,SC2030,SC2031,SC2317 # Inner shells, variables of one test, and functions that are passed on.
source ctests/harness/suite.sh
source ctests/tools/runs/common.sh

ending=$scratch/ending
shapes=$scratch/shapes
time_limit 200

setup_file() {
    needs_perf_events
    build cc ending.c ending
    build cc shapes.c shapes
}

setup() {
    ulimit -c 0
    cd "$work"
}

# A test that fails must leave no program waiting.
teardown() {
    pkill -KILL -f "$ending wait" || true
    rm -rf "$work"
}

@test "regions_outlast_every_end" {
    for how in return pthread_exit _exit exec abort SIGTERM SIGKILL; do
        "$ending" $how || [[ $how == abort || $how == SIG* ]]
        has_work 1 papi_hl_output
    done
    grep 'Earlier runs are in papi_hl_output-' shown
    is "$(find . -name 'papi_hl_output-*' | wc -l)" 6
}

@test "a_running_program_shows_its_regions_and_keeps_its_folder" {
    "$ending" wait 3>&- &
    await are_ready 1
    has_work 1 papi_hl_output
    "$ending" return
    diff <(ls) - <<<$'papi_hl_output\nready\nshown'
    has_work 1 papi_hl_output
    grep 'newest of 2 different runs' shown
    has_work 1 papi_hl_output/*.journal
}

@test "forked_workers_are_one_run" {
    "$ending" workers
    diff <(ls) - <<<papi_hl_output
    is "$(total worker calls papi_hl_output)" 8
    has_work 1 papi_hl_output
    # PAPI's script reads every file in the folder.
    finds_nothing -v 'json$' <(ls papi_hl_output)
}

@test "the_workers_of_a_python_pool_are_one_run" {
    needs python3
    for method in fork spawn forkserver; do
        PAPI_OUTPUT_DIRECTORY=$method python3 "$sources/pool.py" "$TEST_PREFIX/lib/libpapi.so" $method
        diff <(ls $method) - <<<papi_hl_output
        is "$(total task calls $method)" 20
    done
}

@test "a_name_makes_programs_one_run" {
    for _ in 1 2 3; do PAPI_RUN_ID=sweep "$ending" return; done
    is "$(total work calls papi_hl_output)" 9
}

# under_mpi NAME: that of the launcher and of the compiler end in it.
under_mpi() {
    needs "mpicc.$1" "mpirun.$1"
    build "mpicc.$1" ending.c "$1" -DWITH_MPI
    launch() { if [[ $1 == mpich ]]; then mpirun.mpich -launcher fork -hosts localhost -np "${@:2}"; else on_ranks "${@:2}"; fi; }
    # Every process of a batch script inherits these.
    export SLURM_PROCID=0 SLURM_STEP_ID=batch
    if launch "$1" 4 "$scratch/$1" MPI_Abort; then fail "it did not abort"; fi
    has_work 4 papi_hl_output
    for ranks in 4 2; do
        launch "$1" $ranks "$scratch/$1" return
        has_work $ranks papi_hl_output
        launch "$1" $ranks "$papi" stat -o counts "$scratch/$1" return
        has_work $ranks counts
        launch "$1" $ranks "$papi" record -o profiles "$scratch/$1" return
        "$papi" report profiles | grep "$ranks ranks"
    done
    has_work 4 counts/rank_000003.json
    rm counts/rank_000001.json
    "$papi" report counts | grep 'no report of rank 1'
}
@test "under_open_mpi" { under_mpi openmpi; }
@test "under_mpich" { under_mpi mpich; }

@test "no_run_replaces_the_file_of_another" {
    seq 4 | xargs -P 4 -I @ "$papi" stat -o counts "$ending" return
    for file in counts/*; do has_work 1 "$file"; done
    is "$(find counts -type f | wc -l)" 4
    has_work 1 counts
    grep 'newest of 4 different runs' shown

    "$papi" record -e page-faults@10 -o app.json "$ending" return
    cp app.json good
    if "$papi" record -o app.json false; then fail "the status is 0"; fi
    cmp good app-*.json
}

@test "papi_report_alone_opens_the_last_run" {
    if "$papi" report 2>errors; then fail "it found something"; fi
    grep 'papi stat' errors
    "$ending" return
    has_work 1
    touch -d yesterday papi_hl_output/*
    "$papi" stat -o counts "$shapes" ratio
    is "$(total idle calls)" 2
}

@test "a_set_uid_program_ignores_the_output_directory" {
    ((UID == 0)) || skip "needs root"
    cp "$ending" privileged
    chmod u+s privileged
    open_the_folders
    PAPI_OUTPUT_DIRECTORY=chosen setpriv --reuid 65534 ./privileged return 2>errors || true
    [[ $(stat -c %u papi_hl_output) == 0 ]] || skip "this file system ignores set-uid"
    [[ ! -e chosen ]]
}

@test "papi_stat_counts_the_programs_own_events_or_says_why_not" {
    "$papi" stat -o defaults "$ending" return
    has_work 1 defaults
    PAPI_EVENTS=perf::CS "$papi" stat -e page-faults "$ending" return 2>&1 | grep PAPI_EVENTS
}

@test "papi_stat_names_children_that_are_left_running" {
    "$papi" stat -e page-faults sh -c '"$0" wait >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.1; done' "$ending" 2>shown 3>&-
    grep 'ending, was still running' shown
    "$papi" stat -e page-faults sh -c 'true & wait' 2>shown
    finds_nothing 'still running' shown
}

has_steps() { [[ $(total '(whole command)' sde:::solver::steps counts) == 42 ]]; }
# warn SIGNAL PID: what is saved is as of a moment before, which may be too early at first.
warn() { kill "-$1" "$2" && has_steps; }

@test "a_warning_has_papi_stat_write_what_it_has" {
    for signal in USR1 USR2 XCPU; do
        rm -rf ready counts
        "$papi" stat -e perf::PAGE-FAULTS,sde:::solver::steps -o counts "$ending" wait 3>&- &
        await are_ready 1
        await warn $signal $!
        pkill -KILL -f "$ending wait"
        wait $! || true
        has_work 1 counts
        has_steps
        finds_nothing 'different runs' shown
    done
}

@test "an_sdes_total_outlasts_a_kill" {
    "$papi" stat -e sde:::solver::steps -o counts "$ending" wait 3>&- &
    await are_ready 1
    # Only this tells that the total has been saved.
    await warn USR1 $!
    rm counts/*
    pkill -KILL --parent $! -x ending
    wait $! || true
    has_steps
}

@test "the_thread_that_saves_totals_keeps_no_program_alive" {
    timeout 60 "$papi" stat -e sde:::solver::steps -o counts "$ending" pthread_exit
    has_steps
}

# both_ways FUNCTION SHAPE: calls it with the folder of a plain run, and with that of one under papi stat.
both_ways() {
    PAPI_EVENTS=perf::TASK-CLOCK,perf::PAGE-FAULTS "$shapes" "$2" >seconds
    "$1" papi_hl_output
    "$papi" stat -e perf::TASK-CLOCK,perf::PAGE-FAULTS -o counts "$shapes" "$2" >seconds
    "$1" counts
}

@test "threads_in_turn_add_their_times_and_threads_at_once_do_not" {
    in_turn() { is "$(total nap time "$1")" 0.25 "$(<seconds)"; }
    at_once() { is "$(total nap time "$1")" 0.05 "$(<seconds)"; }
    both_ways in_turn in_turn
    both_ways at_once at_once
}

@test "no_thread_is_more_than_one_busy_cpu" {
    check() {
        for scope in inclusive exclusive; do
            is "$(total outer perf::TASK-CLOCK "$1")" 0 "1.001e9 * $(total outer time "$1")"
        done
    }
    both_ways check nested
}

@test "a_lost_end_costs_only_its_own_region" {
    check() {
        is "$(total main calls "$1")" 1
        is "$(total later perf::PAGE-FAULTS "$1")" 100 120
    }
    both_ways check skipped_ends
    both_ways check misspelt_ends
}

@test "192_threads_count_under_the_usual_limit_of_descriptors" {
    (($(ulimit -Hn) >= 4096)) || skip "the hard limit of descriptors is below 4096"
    ulimit -Sn 1024
    check() { is "$(total crowd perf::PAGE-FAULTS "$1")" 19200 23000; }
    both_ways check crowd
    "$papi" stat -o defaults "$shapes" crowd
    check defaults
}

@test "a_users_ratio_is_that_of_the_region" {
    echo 'EVENT,PER_MS,DERIVED_INFIX,N0*1000000/N1,perf::PAGE-FAULTS,perf::TASK-CLOCK' >events
    export PAPI_USER_EVENTS_FILE=events PAPI_EVENTS=PER_MS
    "$shapes" ratio
    "$papi" stat -e PER_MS -o counts "$shapes" ratio
    for run in papi_hl_output counts; do
        faults_per_ms() { echo "1e6 * $(total "$1" perf::PAGE-FAULTS $run) / $(total "$1" perf::TASK-CLOCK $run)"; }
        for region in busy idle; do
            is "$(total $region PER_MS $run)" "$(faults_per_ms $region) - 1" "$(faults_per_ms $region) + 1"
        done
    done
}

@test "a_region_around_a_parallel_loop_shows_the_other_threads" {
    "$papi" stat -e task-clock,page-faults -o own "$shapes" parallel_loop 2>shown
    "$papi" report own | grep -e '--threads all'
    is "$(total loop page-faults own)" 0 100
    is "$(total loop 'process CPU time' own)" 0.29e9 0.4e9
    "$papi" stat -e task-clock,page-faults --threads all -o all "$shapes" parallel_loop
    is "$(total loop page-faults all)" 300 450
    is "$(total loop task-clock all)" 0.29e9 1e12
}

@test "a_region_makes_no_system_call_and_one_at_each_edge_under_papi_stat" {
    with_tracefs test -d /sys/kernel/tracing/events/raw_syscalls || skip "needs the right to mount tracefs"
    [[ $(</sys/devices/system/clocksource/clocksource0/current_clocksource) =~ tsc|arch_sys ]] || skip "this clock takes system calls"
    needs perf
    calls() {
        with_tracefs perf stat -x , -o calls -e raw_syscalls:sys_enter "$@" >seconds 2>shown
        awk -F , '/sys_enter/ { print $1 }' calls
    }
    unset PAPI_EVENTS
    # There are 40,000 edges. The kernel is also asked every 10 ms, and after the thread has lost its CPU.
    is "$(calls "$shapes" nested)" 1 4000
    is "$(calls "$papi" stat "$shapes" nested)" 40000 46000
}
