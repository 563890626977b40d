# shellcheck shell=bash
# The stable surface does not change by accident. `make lint` checks the Rust items, for which it runs rustdoc.
source ctests/harness/suite.sh

is_as_listed() {
    ctests/release/surface/list "$1" >"$work/now"
    diff -u "ctests/release/surface/$1.txt" "$work/now" ||
        fail "if docs/stability.md allows this, run: ctests/release/surface/list $1 >ctests/release/surface/$1.txt"
}

each_variable_is_in_the_manual() {
    while read -r name; do
        grep -qw "$name" docs/*.md || fail "no page names $name"
    done <ctests/release/surface/variables.txt
}

for part in symbols flags variables; do check "$part" is_as_listed "$part"; done
check each_variable_is_in_the_manual each_variable_is_in_the_manual
