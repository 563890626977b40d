# The cuda component, on mocks of NVIDIA's driver and of CUPTI's collection calls.
source ctests/gpu/mocks/suite.sh

unset PAPI_CUDA_CUPTI PAPI_CUDA_CHIP
export PAPI_CUDA_ROOT=$TEST_MOCKS
# Each program gets the mocks that it calls. Others are in a test's own folder `installed`, if it makes one.
setup_file() { build_on_mocks cuda -lcupti -lcuda -lmock "-Wl,--enable-new-dtags,-rpath,$TEST_MOCKS/lib"; }

cuda_test() { more_libraries=installed c_test "$1"; }
add_tests cuda_test c_tests cuda

# The folder's sources are all that its programs may need. nvcc and the GPU are replaced by the mock.
build_the_gpu_checks() {
    local folder=$scratch/gpu-check libraries=(-ldl -lpapi -lcupti -lcuda -lmock)
    ctests/gpu/device/pack "$TEST_PREFIX" "$folder"
    local compile=(cc -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -I"$folder"/{include,harness} -Ictests/gpu/mocks
        -isystem "$cuda_13/include" -isystem "$TEST_MOCKS/include" -L"$folder/lib" -L"$TEST_MOCKS/lib")
    mkdir "$scratch/gpu"
    "${compile[@]}" "$folder"/{counts.c,harness/*.c} ctests/gpu/mocks/known_work.c -o "$scratch/gpu/counts" "${libraries[@]}"
    for program in launches measure probe regions; do
        "${compile[@]}" "$folder/$program.c" ctests/gpu/mocks/known_work.c "$bin/harness.a" \
            -o "$scratch/gpu/$program" "${libraries[@]}"
    done
}

# The programs print their figures to descriptor 3.
on_the_mock() { with_libraries "$TEST_MOCKS/lib" "$scratch/gpu/$1" "${@:2}" 3>/dev/null; }

@test "gpu_check/the_probe_and_the_measurement_agree" {
    once build_the_gpu_checks
    local metric=sm__inst_executed.sum count
    count=$(on_the_mock measure "cuda:::$metric")
    on_the_mock probe $metric "$work" | grep -F "set again: $count, in 1 passes"
    on_the_mock probe lts__t_sector_hit_rate.pct | grep -F 'in 2 passes'
    test -s "$work/$metric.data"
}

@test "gpu_check/the_script_runs_to_its_end_without_nvcc" {
    once build_the_gpu_checks
    if NVCC=/no/nvcc "$scratch/gpu-check/run" >"$work/log"; then fail "it passed"; fi
    grep -x 'FAIL nvcc' "$work/log"
    tail -n 1 "$work/log" | grep -E '^[0-9]+ passed, [1-9][0-9]* failed'
}

@test "papi_stat" {
    needs python3
    cc -D_GNU_SOURCE -Wall -Wextra -Werror -I"$TEST_PREFIX/include" -Ictests/{harness,gpu/mocks} -isystem "$cuda_13/include" \
        ctests/{tools/markers/gpu.c,gpu/mocks/known_work.c} "$bin/harness.a" -o "$work/program" \
        -L"$TEST_PREFIX/lib" -L"$TEST_MOCKS/lib" -lpapi -lcuda -lmock
    with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi" stat --json "$work/report" \
        -e cuda:::kernel_launches,cuda:::kernel_time,cuda:::dram__bytes_read.sum,cuda:::dram__bytes_read.sum.per_second \
        -- bash -c "$work/program && true"
    diff - <(python3 ctests/tools/markers/regions.py "$work/report" | sed -E 's/(per_second [0-9]{6})[0-9.]+/\1/') <<END
0.0 early 1 0 0 0 0.0
0.0 copy 2 2 12000 $((1024 << 20)) None
total cuda:::kernel_launches 3
total cuda:::kernel_time 18000
total cuda:::dram__bytes_read.sum $((1536 << 20))
total cuda:::dram__bytes_read.sum.per_second 894784
END
    with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi" stat -g gpu --csv "$work/group" "$work/program"
    grep -E '"total",.*"mean kernel time","us",6(\.0*)?,' "$work/group"
    with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi" stat -e cuda:::kernel_launches,cuda:::kernel_time \
        "$work/program" kill 2>"$work/table" || true
    grep -E '^  cuda:::kernel_launches +3( |$)' "$work/table"
    with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi" stat -e cuda:::kernel_launches true 2>"$work/table"
    grep 'seen to use a GPU' "$work/table"
}

@test "gpu_check/builds" { once build_the_gpu_checks; }

counts_on_the_mock() {
    once build_the_gpu_checks
    reports "$1" on_the_mock counts "${1##*/}"
}
# The mock's sensors stand still, so energy cannot agree with power; and it counts kernels only.
add_tests counts_on_the_mock sed -n '/energy/d; /pcie/d; s,^TEST(\(.*\))$,gpu/counts/\1,p' ctests/gpu/device/counts.c

# papi_record_charges KIND
papi_record_charges() {
    once build_the_gpu_checks
    with_libraries "$TEST_MOCKS/lib" "$scratch/gpu-check"/{profile,bin/papi} "$scratch/gpu/launches" "$1" "$scratch/gpu"
}
@test "gpu_check/papi_record_charges_records" { papi_record_charges records; }
@test "gpu_check/papi_record_charges_counters" { papi_record_charges counters; }

# papi_stat_counts KIND
papi_stat_counts() {
    once build_the_gpu_checks
    with_libraries "$TEST_MOCKS/lib" "$scratch/gpu-check"/{stat,bin/papi} "$scratch/gpu/regions" "$1"
}
@test "gpu_check/papi_stat_gives_regions_their_records" { papi_stat_counts records; }
@test "gpu_check/papi_stat_gives_regions_their_counters" { papi_stat_counts counters; }
