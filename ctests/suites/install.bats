# What `make install` lays out, and each way for a program to build against it.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
versions=(7.0 7.1 7.2 7.3)
consumer=(cc -Wall -Wextra -Werror ctests/release/consumers/count.c)
system_libraries=(-lpthread -ldl -lrt -lm)

exported() { nm --dynamic --defined-only "$1" | awk '{ print $3 }' | sort -u; }
dynamic() { readelf --dynamic "$2" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"; }
needs_no_libpapi() { if dynamic NEEDED "$1" | grep libpapi; then fail "$1 is linked dynamically"; fi; }

# The tests of building run on a tree that was installed for one prefix, and then moved to another.
prefix="$scratch/a prefix & more"
install_and_move() {
    (umask 077 && make --silent install DESTDIR="$work/a root" PREFIX="$work/first")
    [[ ! -e $work/first ]] || fail "wrote outside DESTDIR"
    mv "$work/a root$work/first" "$prefix"
    diff /dev/null <(find "$work/a root" ! -type d)
}

@test "installs_under_destdir" {
    once install_and_move
    diff <(cd "$prefix" && find . | sort) <(cd "$TEST_PREFIX" && find . ! -name THIRD-PARTY-NOTICES | sort)
    diff /dev/null <(find "$prefix" -xtype l -o -lname '/*' -o ! -perm -o=r)
}

@test "quickstart_works_where_perf_events_are_refused" {
    cc ctests/tools/record/refusing.c -o "$work/refusing"
    "$work/refusing" ./quickstart "$work/rpapi" >"$work/output" 2>&1
    grep -E 'page-faults +[0-9]' "$work/output"
    grep -E ' matrix +sum_by_columns' "$work/output"
    [[ -x $work/rpapi/bin/papi ]]
}

@test "each_library_has_its_soname" {
    for version in "${versions[@]}"; do
        diff <(dynamic SONAME "$lib/libpapi.so.$version") - <<<"libpapi.so.$version"
    done
    diff <(readlink "$lib/libpapi.so") - <<<libpapi.so.7.2
}

@test "has_what_papis_clients_look_for" {
    [[ -e $lib/libpapi.so.7.2.0.0 && -e $lib/libsde.so.1.0 ]]
    PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --exists papi-7.2 papi-7.2.0.0
    cc -Wall -Werror -I"$TEST_PREFIX/include" -xc - -xnone "$lib/libpapi.so.7.3" "-Wl,-rpath,$lib" -o "$work/presets" <<'END'
#include <papi_cuda_std_event_defs.h>
#include <papi.h>
#include <stdio.h>
int main(void) {
    char name[PAPI_MAX_STR_LEN];
    PAPI_library_init(PAPI_VERSION_NUMBER(7, 3, 0, 0));
    for (int code = PAPI_REF_CYC; !PAPI_enum_event(&code, PAPI_ENUM_EVENTS) && !PAPI_event_code_to_name(code, name);) puts(name);
    return PAPI_CUDA_FP16_FMA != (PAPI_PRESET_MASK | PAPI_cuda_PRESET_OFFSET);
}
END
    "$work/presets" >"$work/names"
    diff "$work/names" - <<<$'PAPI_HP_OPS\nPAPI_VEC_HP'
}

@test "libraries_need_only_the_c_runtime" {
    for version in "${versions[@]}"; do
        dynamic NEEDED "$lib/libpapi.so.$version"
    done >"$work/needed"
    grep -q '^libc\.so' "$work/needed"
    diff /dev/null <(grep -vE '^(libc|libm|libdl|librt|libpthread|libgcc_s|ld-linux.*)\.so' "$work/needed")
}

@test "every_utility_is_linked" {
    "$TEST_PREFIX/bin/papi" --utilities | sort >"$work/names"
    diff "$work/names" <(find "$TEST_PREFIX/bin" -lname papi -printf '%f\n' | sort)
}

@test "exports_nothing_private" {
    exported "$lib/libpapi.so" >"$work/symbols"
    grep -qx PAPI_library_init "$work/symbols"
    diff /dev/null <(grep -viE '^papif?_' "$work/symbols")
    for version in "${versions[@]}"; do
        diff "$work/symbols" <(exported "$lib/libpapi.so.$version")
    done
    diff "$work/symbols" <(nm --extern-only --defined-only "$lib/libpapi.a" | awk 'NF == 3 && !/sde_.*_ptr$/ { print $3 }' | sort -u)
}

# exports_the_interface_of REFERENCE
exports_the_interface_of() {
    needs "$1"
    exported "$1" | grep -E '^(PAPIF?|papif)_' >"$work/interface"
    diff /dev/null <(comm -23 "$work/interface" <(exported "$lib/libpapi.so"))
}

@test "links_statically" {
    needs_perf_events
    "${consumer[@]}" -I"$TEST_PREFIX/include" "$lib/libpapi.a" "${system_libraries[@]}" -o "$work/count"
    needs_no_libpapi "$work/count"
    "$work/count"
}

@test "the_archive_goes_into_a_shared_library" {
    needs_perf_events
    "${consumer[@]}" -I"$TEST_PREFIX/include" -shared -fPIC -Wl,-z,text,-z,defs \
        "$lib/libpapi.a" "${system_libraries[@]}" -o "$work/libtool.so"
    cc "$work/libtool.so" -o "$work/count"
    "$work/count"
}

@test "links_beside_another_rust_archive" {
    needs_perf_events
    rustc --edition 2024 --crate-type staticlib -O -C lto=fat ctests/release/consumers/neighbour.rs -o "$work/neighbour.a"
    local both=("${consumer[@]}" -I"$TEST_PREFIX/include" "-Wl,--require-defined=neighbour_catches_a_panic" -o "$work/count")
    "${both[@]}" "$lib/libpapi.a" "$work/neighbour.a" "${system_libraries[@]}"
    "$work/count"
    "${both[@]}" "$work/neighbour.a" "$lib/libpapi.a" "${system_libraries[@]}"
    "$work/count"
}

# are_linked_as_named: $work/shared and $work/static, which both count.
are_linked_as_named() {
    ldd "$work/shared" | grep -F "libpapi.so.7.2 => $prefix/lib/"
    "$work/shared"
    needs_no_libpapi "$work/static"
    "$work/static"
}

# builds_with_pkg_config COMPILER SOURCE. xargs splits pkg-config's words as a shell would.
builds_with_pkg_config() {
    needs pkg-config "$1"
    needs_perf_events
    once install_and_move
    local compile=("$1" -Wall -Wextra -Werror "$PWD/ctests/release/consumers/$2")
    cd "$work"
    export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
    pkg-config --atleast-version=7.2 papi
    pkg-config --cflags --libs papi | xargs "${compile[@]}" -o "$work/shared"
    pkg-config --cflags --libs --static papi | xargs "${compile[@]}" -static -o "$work/static"
    are_linked_as_named
}

# builds_with_cmake LANGUAGE SOURCE COMPILER: a project that has this language alone.
builds_with_cmake() {
    needs cmake "$3"
    needs_perf_events
    once install_and_move
    cmake -S ctests/release/consumers -B "$work" -DCMAKE_PREFIX_PATH="$prefix" -DLANGUAGE="$1" -DSOURCE="$2"
    MAKEFLAGS='' cmake --build "$work"
    are_linked_as_named
}

# the_module_loads COMMAND...: COMMAND prints what a shell must do for the words that follow it.
the_module_loads() {
    needs_perf_events
    once install_and_move
    local modules=("$@") before
    module() { eval "$("${modules[@]}" "$@")"; }
    # Lmod takes no space in MODULEPATH. A site links to the folder, or to the file from its own tree.
    mkdir -p "$work/site/rpapi"
    ln -s "$prefix/share/modulefiles" "$work"
    ln -s "$prefix"/share/modulefiles/rpapi/* "$work/site/rpapi"
    # Lmod tidies the lists, which must then be tidy to begin with.
    export HOME=$work PATH=/usr/bin:/bin MANPATH=/usr/share/man
    unset LD_LIBRARY_PATH LOADEDMODULES _LMFILES_
    for MODULEPATH in "$work/modulefiles" "$work/site"; do
        export MODULEPATH
        before=$PATH
        module load rpapi
        [[ $(type -P papi_avail) -ef $prefix/bin/papi && $PAPI_DIR -ef $prefix && ${MANPATH%%:*} -ef $prefix/share/man ]]
        [[ $(pkg-config --variable=pcfiledir papi | xargs) -ef $prefix/lib/pkgconfig ]]
        "${consumer[@]}" -lpapi -o "$work/shared"
        ldd "$work/shared" | grep -F "libpapi.so.7.2 => $PAPI_DIR/lib/"
        "$work/shared"
        module unload rpapi
        [[ $PATH == "$before" && $MANPATH == /usr/share/man && -z ${LD_LIBRARY_PATH:-}${PAPI_DIR:-} ]]
    done
    cp --remove-destination "$prefix"/share/modulefiles/rpapi/* "$work/site/rpapi"
    module load rpapi 2>"$work/errors" || true
    tr -s '\n ' ' ' <"$work/errors" | grep -F 'rpapi is not in'
    [[ $PATH == "$before" ]]
}

@test "uninstalls_only_its_own" {
    once install_and_move
    cp -a "$prefix" "$work/prefix"
    touch "$work/prefix"/{bin/other,lib/papi/libmine.so}
    make --silent uninstall DESTDIR="$work" PREFIX=/prefix
    cd "$work/prefix"
    diff <(find . ! -type d -o -ipath '*papi*' | sort) <(printf './%s\n' bin/other lib/papi lib/papi/libmine.so)
    # PAPI's own installation has such a file.
    touch include/papi.h
    if make --silent -C "$OLDPWD" uninstall DESTDIR= PREFIX="$PWD"; then fail "it took PAPI's prefix for ours"; fi
    [[ -e include/papi.h ]]
}

@test "exports_the_interface_of_papi_7_0" { exports_the_interface_of "$debian_papi"; }
@test "exports_the_interface_of_papi_7_2" { exports_the_interface_of "$papi_72/lib/libpapi.so.7.2"; }
@test "C_builds_with_pkg_config" { builds_with_pkg_config cc count.c; }
@test "C_builds_with_cmake" { builds_with_cmake C count.c cc; }
@test "CXX_builds_with_pkg_config" { builds_with_pkg_config g++ count.cpp; }
@test "CXX_builds_with_cmake" { builds_with_cmake CXX count.cpp g++; }
@test "Fortran_builds_with_pkg_config" { builds_with_pkg_config gfortran count.f90; }
@test "Fortran_builds_with_cmake" { builds_with_cmake Fortran count.f90 gfortran; }

@test "lmod_loads_the_module" {
    needs pkg-config "$lmod"
    the_module_loads "$lmod" bash
}

@test "environment_modules_loads_the_module" {
    needs pkg-config tclsh "$modulecmd"
    the_module_loads tclsh "$modulecmd" bash
}
