# The nvml component, and GPUs in sysdetect, on mocks of NVIDIA's libraries.
source ctests/gpu/mocks/suite.sh

unset PAPI_NVML_MAIN
more_libraries=$TEST_MOCKS/lib

setup_file() { build_on_mocks nvml -lmock; }
add_tests c_test c_tests nvml

@test "papi_nvml_main_chooses_the_library" {
    cp "$TEST_MOCKS/lib/libnvidia-ml.so.1" "$work/renamed.so"
    PAPI_NVML_MAIN=$work/renamed.so "$TEST_PREFIX/bin/papi_native_avail" -i nvml::: >"$work/listing"
    grep -F '| nvml:::NVIDIA_Mock_GA100:device_1:power ' "$work/listing"
}

@test "papi_hardware_avail_describes_the_gpus" {
    with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi_hardware_avail" >"$work/ours"
    grep -E '^NVIDIA +\(2\)$' "$work/ours"
    grep -E '^Compute capability +: 9\.0$' "$work/ours"
}

@test "papis_utility_prints_the_same" {
    needs "$papi_72/bin/papi_hardware_avail"
    ln -s "$TEST_PREFIX/lib/libpapi.so.7.2" "$work"
    diff <(with_libraries "$TEST_MOCKS/lib" "$TEST_PREFIX/bin/papi_hardware_avail") \
        <(with_libraries "$TEST_MOCKS/lib" env LD_PRELOAD="$work/libpapi.so.7.2" "$papi_72/bin/papi_hardware_avail")
}
