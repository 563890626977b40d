# A plug-in that holds our archives or crates, or that exports a polled callback, can be unloaded.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
strict=(-Wall -Wextra -Werror -pthread -I"$TEST_PREFIX/include" -L"$lib")

setup_file() {
    needs_perf_events
    cc "${strict[@]}" ctests/library/unloading/host.c -o "$scratch/host" -ldl
}

hosts() { with_our_libraries timeout 60 "$scratch/host" "$1"; }

# unloads SOURCE LINKER_ARGUMENT...
unloads() {
    cc "${strict[@]}" -shared -fPIC "ctests/library/unloading/$1" -o "$work/libplugin.so" "${@:2}" -ldl -lrt -lm
    hosts "$work/libplugin.so"
}

# The archive is in a library that only the plug-in needs.
@test "libpapi_archive_in_a_dependency" {
    cc "${strict[@]}" -shared -fPIC ctests/library/unloading/counter.c -o "$work/libinner.so" "$lib/libpapi.a" -ldl -lrt -lm
    cc -shared -x c /dev/null -x none -o "$work/libplugin.so" -Wl,--no-as-needed "$work/libinner.so"
    hosts "$work/libplugin.so"
}

@test "rust_crates" {
    "${CARGO:-cargo}" build --quiet -p rpapi --example plugin
    hosts "$(realpath "${CARGO_TARGET_DIR:-target}/debug/examples/libplugin.so")"
}

@test "libpapi_archive" { unloads counter.c "$lib/libpapi.a"; }
@test "libsde_archive" { unloads producer.c "$lib/libsde.a"; }
@test "both_archives" { unloads producer.c -DWATCHED "$lib/libpapi.a" "$lib/libsde.a"; }
@test "a_callback_that_is_being_polled" { unloads producer.c -DWATCHED -lpapi -lsde; }
