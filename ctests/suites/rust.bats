# The crates' own tests, counted with the rest.
source ctests/harness/suite.sh

setup_file() { needs_perf_events; }

[[ ! -d $papi_72 ]] || export PAPI_72_PREFIX=$papi_72
export TEST_SITE_PAPI=$site_papi
cargo_test=("${CARGO:-cargo}" test --workspace --exclude rpapi-benches --features rpapi/criterion --no-fail-fast --color never)
index=$BATS_RUN_TMPDIR/rust-tests

build_and_list() {
    "${cargo_test[@]}" --tests --config "target.'cfg(all())'.runner = ['$PWD/ctests/harness/list-rust-tests', '$index']" >&2 &&
        cut -f 1 "$index"
}

# Rust has no way to skip at run time, so a test that cannot run panics with "skipped: WHY".
rust_test() {
    local folder program why
    IFS=$'\t' read -r _ folder program < <(awk -F '\t' -v name="$1" '$1 == name' "$index")
    cd "$folder"
    if CARGO_MANIFEST_DIR=$folder "$program" --include-ignored --exact "${1##*/}" &>"$work/log" 3>&- 4>&-; then
        grep '^test result: ok. 1 passed' "$work/log"
        return
    fi
    why=$(grep -a -m 1 '^skipped: ' "$work/log") || fail "$(<"$work/log")"
    [[ $why != "skipped: needs "* ]] || missing "${why#skipped: needs }"
    skip "${why#skipped: }"
}
add_tests rust_test build_and_list

@test "doc_tests" { "${cargo_test[@]}" --doc; }
