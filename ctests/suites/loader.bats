# Calls from a library's constructor, which holds the loader's lock, do not deadlock with other threads;
# and HPCToolkit is found by its symbol.
source ctests/harness/suite.sh

export TEST_LIBRARY=$scratch/libconstructor.so

setup_file() {
    cc -shared -fPIC -x c - -o "$TEST_LIBRARY" \
        <<<'void in_constructor(void); __attribute__((constructor)) static void load(void) { in_constructor(); }'
    build_c_tests loader LDFLAGS=-rdynamic LDLIBS=-lsde
}
add_tests c_test c_tests loader
