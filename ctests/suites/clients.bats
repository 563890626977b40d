# A program that others wrote: PyPI's python_papi, linked to our library in place of its own copy of PAPI.
source ctests/harness/suite.sh

python=$python_papi/python/bin/python
tests=$PWD/ctests/compatibility/clients/python_papi_test.py
export PYTHONPATH=$scratch PYTHONDONTWRITEBYTECODE=1

setup_file() {
    needs_perf_events
    needs "$python_papi/pypapi" "$python"
}

# The binding has declarations of its own, for PAPI 6, and never sees our header. PAPI 7.0 itself
# needs these changes too: the version, and the structure that describes a component.
build_python_papi() {
    cd "$scratch"
    cp -r "$python_papi/pypapi" .
    sed -i 's/_papi_version_number(6, 0, 0, 1)/_papi_version_number(7, 0, 0, 0)/' pypapi/consts.py
    sed -i -e 's/disabled_reason\[PAPI_MAX_STR_LEN/disabled_reason[PAPI_HUGE_STR_LEN/' \
        -e 's/int CmpIdx;/int initialized; &/' -e 's/\(define PAPI_PMU_MAX *\)40/\180/' pypapi/papi.h
    # Its script links this file, and the linker goes by the content.
    mkdir -p papi/src
    ln -s "$TEST_PREFIX/lib/libpapi.so.7.0" papi/src/libpapi.a
    CFLAGS='-O0 -g0' "$python" pypapi/papi_build.py
    nm --dynamic --undefined-only pypapi/_papi*.so | grep -w PAPI_library_init
}

@test "python_papi_builds" { once build_python_papi; }

run_test() {
    once build_python_papi
    cd "$work"
    with_our_libraries "$python" "$tests" "Binding.test_${1#python_papi_}"
}
add_tests run_test sed -n 's/^    def test_\(.*\)(self):/python_papi_\1/p' "$tests"
