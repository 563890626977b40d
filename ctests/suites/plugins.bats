# Plug-ins: the installed example, the frozen one in C, files that must be refused, and one that is
# built outside the checkout from the code in docs/components.md.
source ctests/harness/suite.sh

setup_file() {
    needs_perf_events
    needs_cargo_with_git
}

lib=$TEST_PREFIX/lib
export TEST_PLUGINS=$scratch/plugins.d PAPI_COMPONENT_PATH=$lib/papi/examples

# block FIRST_LINE: the code block of the manual that begins with that line.
block() { awk -v first="$1" '/^```/ { inside = 0 } $0 == first { inside = 1 } inside' docs/components.md; }

author=$scratch/author
cargo_as_author() { (cd "$author" && env -u CARGO_BUILD_TARGET CARGO_TARGET_DIR=target "${CARGO:-cargo}" "$@"); }

write_the_authors_crate() {
    commit_the_sources
    mkdir -p "$author"/{src,examples}
    block '# Cargo.toml' | sed "s,URL,file://$repository," >"$author/Cargo.toml"
    { block '// src/lib.rs'; block '// src/lib.rs, continued'; block '// src/lib.rs, the test'; } >"$author/src/lib.rs"
    cp Cargo.lock "$author"
}

@test "the_manual_builds_a_plugin_that_conforms" {
    once write_the_authors_crate
    cargo_as_author test --lib | grep -F '1 passed'
    cargo_as_author build
    PAPI_COMPONENT_PATH=$author/target/debug "$TEST_PREFIX/bin/papi_command_line" statm:::resident | tee "$work/output"
    grep -E '^statm:::resident :\s+[1-9][0-9]+ bytes' "$work/output"
}

# The first program of docs/rust.md, in a crate of its own. It shares the author's build folder.
@test "the_manual_counts_page_faults_from_rust" {
    once write_the_authors_crate
    cargo_as_author new --quiet --vcs none user
    cargo_as_author add --manifest-path user/Cargo.toml --no-default-features --git "file://$repository" rpapi
    awk '/^```/ && inside { exit } inside; /^```rust/ { inside = 1 }' docs/rust.md >"$author/user/src/main.rs"
    cargo_as_author run --manifest-path user/Cargo.toml | grep -E '^page-faults +[1-9][0-9]+$'
}

@test "a_plugin_that_would_abort_does_not_build" {
    once write_the_authors_crate
    if cargo_as_author rustc --lib -- -C panic=abort 2>"$work/errors"; then fail "it built"; fi
    grep -F 'must not end the program' "$work/errors"
}

# variant FILE COMPILER_ARGUMENT...
variant() { cc -Wall -Wextra -Werror -shared -fPIC ctests/components/plugins/version_1.c -o "$TEST_PLUGINS/$1" "${@:2}"; }

build_plugins() {
    once write_the_authors_crate
    mkdir -p "$TEST_PLUGINS"/{frozen,copy,eager,locks,panics,refused/folder.so}
    ln -s "$lib/papi/examples" "$TEST_PLUGINS/example"
    cp ctests/components/plugins/panics.rs "$author/examples"
    printf '[[example]]\nname = "panics"\ncrate-type = ["cdylib"]\n' >>"$author/Cargo.toml"
    cargo_as_author rustc --example panics -- -D warnings
    cp "$author/target/debug/examples/libpanics.so" "$TEST_PLUGINS/panics"
    variant frozen/libfrozen.so
    variant copy/libcopy.so
    variant eager/libeager.so -I"$TEST_PREFIX/include" ctests/components/plugins/eager.c
    variant locks/liblocks.so -DNAME='"locks"' -DFLAGS=LOCKS
    variant refused/libnewer.so -DVERSION=2
    variant refused/libincomplete.so -DCLOSE=NULL
    variant refused/libmisnamed.so -DNAME='"a:::b"'
    variant refused/libtaken.so -DNAME='"perf"'
    variant refused/libunresolved.so -Dcalloc=missing
    cd "$TEST_PLUGINS/refused"
    echo 'This is text.' | tee README >frozen.so
    touch empty.so
    mkfifo pipe.so
    ln -s nowhere dangling.so
    head -c 8192 "$lib/papi/examples/libexample.so" >truncated.so
    cc -shared -fPIC -x c - -o aborts.so <<<'__attribute__((constructor)) void load(void) { __builtin_abort(); }'
}

@test "papis_own_utility_shows_the_example" {
    needs /usr/bin/papi_component_avail
    with_our_libraries /usr/bin/papi_component_avail | sed '1,/^Active components:/d' >"$work/active"
    grep -A1 -E '^Name: +example +An example of a plug-in' "$work/active" | grep -F 'Native: 3,'
    with_our_libraries /usr/bin/papi_command_line example:::ELAPSED | grep -E '^example:::ELAPSED :\s+[1-9]'
}

# The engine would install its fork handlers a second time.
@test "the_example_holds_no_engine" {
    nm --dynamic --defined-only "$lib/papi/examples/libexample.so" | awk '{ print $3 }' >"$work/exported"
    diff "$work/exported" - <<<rpapi_component_table
    nm "$lib/libpapi.so" | grep -c rpapi_engine
    if nm "$lib/papi/examples/libexample.so" | grep rpapi_engine; then fail "it does"; fi
}

@test "the_example_is_short" { (($(wc -l <components/example/src/lib.rs) < 100)); }

@test "the_test_plugins_build" { once build_plugins; }

loading_test() {
    once build_plugins
    once build_programs "$bin/plugins/loading"
    c_test "$1"
}
add_tests loading_test tests_in ctests/components/plugins/loading.c

# Linked statically, since the loader ignores LD_LIBRARY_PATH too. It runs as nobody, who must be able
# to read the plug-in, or there would be nothing to ignore.
@test "set_uid_programs_ignore_the_variables" {
    local program=$work/privileged
    cc -Wall -Wextra -Werror -I"$TEST_PREFIX/include" ctests/components/plugins/privileged.c "$lib/libpapi.a" -lpthread -ldl -lrt -lm -o "$program"
    cp "$program" "$program-set-uid"
    cp -L "$lib/papi/examples/libexample.so" "$scratch"
    open_the_folders
    if ! { chown 65534 "$program-set-uid" && chmod 4700 "$program-set-uid" && [[ $("$program-set-uid") == privileged* ]]; }; then
        skip "only root can make such a program, on a file system that allows it"
    fi
    local variables=(PAPI_COMPONENT_PATH="$scratch/libexample.so" PAPI_NVML_MAIN=/no/such/library PAPI_BRIDGE=/no/such/library)
    diff <(env "${variables[@]}" "$program") - <<<'plain loaded tried tried'
    diff <(env "${variables[@]}" "$program-set-uid") - <<<'privileged ignored ignored ignored'
}
