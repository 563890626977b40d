# shellcheck shell=bash
# What the suites that run on the mocks share.
source ctests/harness/suite.sh

export TEST_MOCKS=$scratch/mocks

# build_on_mocks FOLDER LIBRARY...: builds the mocks that ctests/FOLDER needs, and its programs.
build_on_mocks() {
    local folder=$1
    shift
    needs "$cuda_13"/include/{cuda.h,cupti.h,nvml.h,crt/host_defines.h}
    make --silent --no-print-directory -C ctests/gpu/mocks -j "$(nproc)" OUT="$TEST_MOCKS" NVIDIA="$cuda_13" "$folder"
    local build=build_c_tests
    [[ $folder != launches ]] || build=build_programs
    more_libraries=$TEST_MOCKS/lib $build "$folder" CFLAGS="-g -Igpu/mocks -isystem $cuda_13/include -isystem $TEST_MOCKS/include" \
        LDFLAGS="-Wl,--as-needed" LDLIBS="-L$TEST_MOCKS/lib $*"
}

# with_libraries FOLDER COMMAND...: runs COMMAND on our libraries and those in FOLDER.
with_libraries() { LD_LIBRARY_PATH=$TEST_PREFIX/lib:$1 TEST_LIBDIR=$TEST_PREFIX/lib "${@:2}"; }
