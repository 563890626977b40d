# shellcheck shell=bash
# Calls from a library's constructor, which holds the loader's lock, do not deadlock with other threads;
# and HPCToolkit is found by its symbol.
source ctests/harness/suite.sh

export TEST_LIBRARY=$scratch/libconstructor.so
cc -shared -fPIC -x c - -o "$TEST_LIBRARY" \
    <<<'void in_constructor(void); __attribute__((constructor)) static void load(void) { in_constructor(); }'
build_programs loader LDFLAGS=-rdynamic LDLIBS=-lsde
with_our_libraries ctests/harness/run-programs "$scratch/loader"
