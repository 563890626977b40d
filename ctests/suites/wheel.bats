# The wheel and the Python package, in fresh virtual environments. The dist suite checks the wheel of `make dist`.
source ctests/harness/suite.sh

unset LD_LIBRARY_PATH PYTHONPATH
export PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
environment="$work/an environment"

setup_file() {
    needs python3
    python3 -c 'import ensurepip, sys; assert sys.version_info >= (3, 10)' || missing "Python 3.10 or later with venv"
    needs_perf_events
}

pack() { python3 -B packaging/wheel/rpapi_wheel.py "$TEST_PREFIX" "linux_$(uname -m)" "$scratch/wheel"; }

passes_its_tests_on() {
    needs "$pythons/$1/bin/python3" "$pytest/$1/pandas"
    once pack
    "$pythons/$1/bin/python3" -m venv --without-pip "$environment"
    "$pythons/$1/bin/python3" -m pip --python "$environment/bin/python" install --quiet "$scratch"/wheel/*.whl
    cp -r python/tests "$work"
    awk '/^```/ { inside = /python/; next } inside' docs/python.md >"$work/manual.py"
    cd "$work"
    PYTHONPATH=$pytest/$1 "$environment/bin/python" -m pytest --quiet --tb=short -W error --basetemp="$work/files" tests
    echo 'pass' >solve.py
    "$environment/bin/papi" stat -e task-clock -o run -- "$environment/bin/python" solve.py
    PYTHONPATH=$pytest/$1 "$environment/bin/python" manual.py
}
add_tests passes_its_tests_on printf '%s\n' "${wheel_pythons[@]}"

@test "pip_builds_a_checkout_and_removes_it_again" {
    python3 -m venv "$environment"
    find "$environment" ! -type d ! -name '*.pyc' | sort >"$work/before"
    "$environment/bin/pip" install --quiet .
    cd "$work"
    "$environment/bin/papi" stat -e page-faults -- "$environment/bin/python" -c \
        $'import rpapi\nwith rpapi.region("solve"): pass' 2>&1 | grep -w solve
    # Nothing is where a Python of conda, or the system's loader, would find it in place of PAPI.
    diff /dev/null <(find "$environment/lib" "$environment/include" -name 'libpapi*' -o -name papi.h)
    "$environment/bin/pip" uninstall --quiet --yes rpapi
    diff before <(find "$environment" ! -type d ! -name '*.pyc' | sort)
}

@test "pip_names_a_missing_rust" {
    if CARGO=no-such-cargo python3 -m pip wheel --wheel-dir "$work" . >"$work/log" 2>&1; then fail "it succeeded"; fi
    grep -F 'without no-such-cargo. Install Rust' "$work/log"
}

@test "works_in_a_target_folder" {
    once pack
    python3 -m pip install --quiet --target "$work/target" "$scratch"/wheel/*.whl
    cd "$work"
    diff <(PYTHONPATH=$work/target python3 -m rpapi --prefix) <(realpath target/libexec/rpapi)
    target/bin/papi record -- true
}

@test "make_install_has_the_package_too" {
    cd "$work"
    diff <(PYTHONPATH=$TEST_PREFIX/lib/python python3 -B -m rpapi --prefix) <(realpath "$TEST_PREFIX")
}
