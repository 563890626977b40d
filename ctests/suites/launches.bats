# `papi record` with CUDA events, on the mocks.
source ctests/gpu/mocks/suite.sh

setup_file() { build_on_mocks launches -lcupti -lcuda -lmock; }

unset PAPI_CUDA_CUPTI PAPI_CUDA_CHIP
export PAPI_CUDA_ROOT=$TEST_MOCKS
launching=$bin/launches/program
count=cuda:::kernel_launches time=cuda:::kernel_time fmas=PAPI_CUDA_FP32_FMA

# record EVENTS COMMAND...: only the program may create a context.
record() {
    local status=0
    MOCK_NO_CONTEXTS=1 with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi" record --quiet -e "$1" \
        -o "$work/profile" -- "${@:2}" >"$work/output" 2>"$work/notes" || status=$?
    cat "$work/notes"
    return $status
}

# has METRIC LINE...: these are its folded stacks, apart from the helpers of gpu.h.
has() {
    "$TEST_PREFIX/bin/papi" report --folded --metric "$1" "$work/profile" >"$work/folded"
    diff <(printf '%s\n' "${@:2}" | sed '/^$/d' | sort) <(sed -E 's/;launch(_on)?\b//g' "$work/folded" | sort)
}
noted() { grep -E "$1" "$work/notes"; }
has_no_note() { test ! -s "$work/notes"; }

@test "records_are_charged_without_waiting" {
    record $count,$time,cuda:::memcpy_htod_bytes,cuda:::memcpy_dtoh_count bash -c "$launching plain && true"
    has_no_note
    grep -x concurrent "$work/output"
    has $count 'main;plain;first;small 1' 'main;plain;second;small 1' 'main;plain;second;large 2'
    has $time 'main;plain;first;small 1000' 'main;plain;second;small 1000' 'main;plain;second;large 6000'
    has cuda:::memcpy_htod_bytes 'main;plain;copies;<cuda memcpy htod> 300'
    has cuda:::memcpy_dtoh_count 'main;plain;copies;<cuda memcpy dtoh> 1'
}

@test "counters_are_charged_to_each_launch" {
    record $fmas,PAPI_CUDA_FP_FMA,$count "$launching" plain
    has_no_note
    has $fmas 'main;plain;first;small 20' 'main;plain;second;small 20' 'main;plain;second;large 1200'
    has PAPI_CUDA_FP_FMA 'main;plain;first;small 27' 'main;plain;second;small 27' 'main;plain;second;large 1200'
    has $count 'main;plain;first;small 1' 'main;plain;second;small 1' 'main;plain;second;large 2'
}

# both SCENARIO PATH KERNELS: each of so many small kernels is counted and traced.
both() {
    record $fmas,$count "$launching" "$1"
    has_no_note
    has $fmas "$2 $((20 * $3))"
    has $count "$2 $3"
}

@test "a_static_runtime_is_cut_off" {
    record $time "$launching" static_runtime
    has $time 'main;static_runtime;kernel 5'
}

@test "threads_contexts_and_devices_are_kept_apart" {
    record $fmas,$fmas:device=1,$count,$count:device=1 "$launching" threads
    has_no_note
    has $fmas 'worker;large 30000' 'worker;small 3000'
    has $fmas:device=1 'worker;small 1000'
    has $count 'worker;large 50' 'worker;small 150'
    has $count:device=1 'worker;small 50'
}

@test "a_call_within_a_call_is_counted_once" {
    record $fmas,$count "$launching" nested
    has_no_note
    has $fmas 'main;nested;<cuda graph> 40'
    has $count 'main;nested;small 2'
}

# uncounted SCENARIO NOTE: only the launch in `first` has counters.
uncounted() {
    record $fmas "$launching" "$1"
    noted "$2"
    has $fmas "main;$1;first;small 20"
}

@test "a_kill_keeps_what_has_run" {
    record $count "$launching" killed || (($? == 137))
    has $count 'main;killed;first;small 1'
}

@test "without_permission_the_records_remain" {
    MOCK_FAIL=cuptiRangeProfilerEnable=35 record $fmas,$count "$launching" variants
    noted 'not measured for some kernel launches: .*reserved for administrators'
    has $count 'main;variants;small 5'
}

# A GH100 counts these four in one pass, and a GA100 does not.
@test "a_device_that_needs_two_passes_is_named" {
    local events=(cuda:::{sm__inst_executed,dram__bytes,sm__inst_executed_pipe_{fma,fp64}}.sum)
    record "$(IFS=, && echo "${events[*]}")" "$launching" threads
    noted 'on device 1 have no values for cuda:::.* 2 passes'
    has "${events[0]}" 'worker;large 400000' 'worker;small 15000'
}

# gives_note EVENTS SCENARIO NOTE
gives_note() {
    record "$1" "$launching" "$2"
    noted "$3"
}

@test "a_command_without_cuda_loads_none_of_it" {
    record $count cat /proc/self/maps
    noted 'no process of the command initialised CUDA'
    if grep -E 'libcu(da|pti)' "$work/output"; then fail "it was loaded"; fi
}

# refused EVENTS MESSAGE
refused() {
    if record "$1" touch "$work/ran"; then fail "$1 was accepted"; fi
    noted "$2"
    test ! -e "$work/ran"
}

@test "what_cannot_be_recorded_is_refused" {
    refused cuda:::dram__bytes 'record cuda:::dram__bytes.sum'
    refused cuda:::lts__t_request_hit_rate 'record the counters that it is made of'
    refused cuda:::dram__bytes.sum,$fmas '2 passes'
    refused cuda:::kernel_tim 'no such event'
    refused $time@1ms 'leave out @PERIOD'
    CUDA_INJECTION64_PATH=/other.so refused $time 'run without that tool'
    MOCK_FAIL=cuInit=100 refused $fmas 'finds no GPU'
}

@test "each_kind_of_launch" { both variants 'main;variants;small' 5; }
@test "a_reset_of_the_device" { both reset 'main;reset;first;small' 2; }
@test "forks" { both forks 'main;forks;first;small' 2; }
@test "beside_a_capture" { uncounted beside_a_capture 'while a graph was being captured'; }
@test "a_stream_of_another_context" { uncounted foreign_stream 'not the current one'; }
@test "work_after_the_last_reading" { uncounted late 'an exit handler'; }
@test "another_subscriber" { gives_note $count subscribed 'another profiler is attached'; }
@test "kernels_that_another_tool_takes" { gives_note $count robbed 'another tool'; }
@test "copies_that_another_tool_takes" { gives_note cuda:::memcpy_htod_bytes robbed 'another tool'; }
@test "dropped_records" { gives_note $count dropped 'CUPTI dropped'; }
@test "kernels_without_times" { gives_note $time untimed 'could not be timed'; }
@test "an_absent_device" { gives_note $count:device=5 plain 'no device 5'; }
