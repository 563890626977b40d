# The stable surface does not change by accident. `make lint` checks the Rust items, for which it runs rustdoc.
source ctests/harness/suite.sh

is_as_listed() {
    ctests/release/surface/list "$1" >"$work/now"
    diff -u "ctests/release/surface/$1.txt" "$work/now" ||
        fail "if docs/stability.md allows this, run: ctests/release/surface/list $1 >ctests/release/surface/$1.txt"
}

@test "each_variable_is_in_the_manual" {
    while read -r name; do
        grep -qw "$name" docs/*.md || fail "no page names $name"
    done <ctests/release/surface/variables.txt
}

@test "symbols" { is_as_listed symbols; }
@test "flags" { is_as_listed flags; }
@test "variables" { is_as_listed variables; }
