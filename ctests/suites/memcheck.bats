# A few quick programs of the C tests under valgrind. `make memcheck` runs the others too.
source ctests/harness/suite.sh

setup_file() {
    needs valgrind
    build_programs "$bin"/behaviour/{allocations,counters}
}

@test "finds_a_leak" {
    cc -x c - -o "$work/leak" <<<'#include <stdlib.h>
        int main(void) { for (int i = 0; i < 9; i++) *(volatile char *)malloc(8) = 0; }'
    if ctests/harness/run-under-valgrind "$work/leak" >"$work/log"; then fail "it passed"; fi
    grep 'definitely lost' "$work/log"
}

under_valgrind() { TEST_MEMCHECK=1 c_test "$1"; }
add_tests under_valgrind tests_in ctests/library/behaviour/{allocations,counters}.c
