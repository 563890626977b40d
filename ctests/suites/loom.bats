# The models of the lock-free code, which have a build of their own.
source ctests/harness/suite.sh

time_limit 1800

@test "models" {
    src/loom/run >"$work/log" 2>&1
    # A crate that is built for its models has some.
    finds_nothing '^running 0 tests' "$work/log"
}
