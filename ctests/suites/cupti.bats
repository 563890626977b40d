# The cuda component on NVIDIA's real CUPTI, which describes chips without a GPU.
source ctests/harness/suite.sh

setup_file() { needs "$cuda_13/lib/libcupti.so.13"; }

unset PAPI_CUDA_CUPTI PAPI_CUDA_PERFWORKS CUDA_HOME CUDA_PATH
# A GPU of the same chip would take the place of the described one.
export PATH=$TEST_PREFIX/bin:$PATH PAPI_CUDA_ROOT=$cuda_13 PAPI_CUDA_CHIP=GH100 CUDA_VISIBLE_DEVICES=

fma=sm__sass_thread_inst_executed_op_ffma_pred_on

# says STATUS TEXT COMMAND...: COMMAND ends with STATUS, and prints TEXT.
says() {
    local status=0
    "${@:3}" >"$work/output" 2>&1 || status=$?
    grep -qF -- "$2" "$work/output" || fail "no '$2' from ${*:3}: $(tail -n 5 "$work/output")"
    ((status == $1)) || fail "${*:3} ended with $status"
}

has_metrics() {
    PAPI_CUDA_CHIP=$1 papi_native_avail -i cuda::: >"$work/list"
    test "$(grep -c '^| cuda:::.*__' "$work/list")" = "$2"
    grep -A 2 '^| cuda:::dram__bytes ' "$work/list" | tr -s ' \n' ' ' | grep -F 'accessed in DRAM. | | Units: byte'
    grep '^| cuda:::kernel_time ' "$work/list"
}

@test "each_spelling_names_the_metric" {
    local name
    for name in dram__bytes.sum.per_second dram__bytes.per_second:stat=sum dram__bytes.sum.per_second:device=0:stat=sum; do
        papi_native_avail --json -e "cuda:::$name" >"$work/event"
        grep -F '"byte/second"' "$work/event"
        grep -F '"stat=sum"' "$work/event"
    done
    says 0 :stat=avg papi_native_avail -e cuda:::dram__bytes
    says 0 :stat=pct papi_native_avail -e cuda:::l1tex__t_sector_hit_rate
    says 0 Numpass=1 papi_native_avail -e cuda:::CTC.TriageCompute.ctc__rx_bytes.sum
}

@test "wrong_names_say_what_is_right" {
    says 1 'did you mean cuda:::dram__bytes?' papi_native_avail -e cuda:::dram__byte
    says 1 ' .per_second ' papi_native_avail -e cuda:::dram__bytes.per_hour
    says 1 'are pct, ratio, max_rate' papi_native_avail -e cuda:::lts__t_sector_hit_rate:stat=sum
    says 1 'two statistics' papi_native_avail -e cuda:::dram__bytes.sum:stat=max
    says 1 'no device "1"' papi_native_avail -e PAPI_CUDA_FP_FMA:device=1
    PAPI_CUDA_CHIP=H100 says 1 ' GH100 ' papi_native_avail -e cuda:::dram__bytes
}

@test "passes_are_known" {
    says 1 'it needs 8 passes' papi_native_avail -e cuda:::sm__throughput
    PAPI_CUDA_CHIP=GA100 says 1 Numpass=5 papi_native_avail -e cuda:::sm__throughput
    says 1 "other metrics it needs 2 passes" papi_event_chooser PRESET cuda:::dram__bytes "cuda:::$fma"
}

@test "links_are_counted_apart_from_the_rest" {
    says 1 'in a run of their own' papi_event_chooser PRESET cuda:::{pcie__read_bytes,dram__bytes}
    says 0 Numpass=1 papi_native_avail -e cuda:::pcie__read_bytes.sum.per_second
    says 0 Numpass=1 papi_native_avail -e cuda:::nvlrx__bytes.sum.pct_of_peak_sustained_elapsed
}

@test "presets_follow_the_chip" {
    test "$(papi_avail -a | grep -c '^PAPI_CUDA_')" = 6
    test "$(PAPI_CUDA_CHIP=GA100 papi_avail -a | grep -c '^PAPI_CUDA_.*_FMA')" = 5
    PAPI_CUDA_CHIP=GA100 says 1 'no such event' papi_native_avail -e PAPI_CUDA_FP8_OPS
}

@test "a_wheel_is_found_in_a_python_environment" {
    local packages=$work/lib/python3.11/site-packages
    mkdir -p "$packages"
    ln -s "$nvidia_wheels/nvidia" "$packages"
    unset PAPI_CUDA_ROOT
    VIRTUAL_ENV=$work LD_DEBUG=files says 0 "$packages/nvidia/cu13/lib/libnvperf_host.so" \
        papi_native_avail -e cuda:::dram__bytes
}

# cudarc's own loader panics if a library or a symbol is missing.
@test "cudarcs_loader_is_not_linked" {
    grep -q cuptiRangeProfilerEnable "$TEST_PREFIX/lib/libpapi.so"
    if grep -q 'Unable to dynamically load' "$TEST_PREFIX/lib/libpapi.so"; then fail "it is"; fi
}

@test "gh100_is_listed" { has_metrics GH100 3650; }
@test "ga100_is_listed" { has_metrics ga100 3062; }
@test "a_described_chip_counts_nothing" { says 1 'but not counted' papi_command_line cuda:::dram__bytes; }
