# shellcheck disable=SC2030,SC2031 # A test changes these variables only for itself.
# What `make dist` and `cargo install` give to a user who has no checkout, no privileges, or an old system.
source ctests/harness/suite.sh
source ctests/harness/old-system.sh

time_limit 1800
unset LD_LIBRARY_PATH

packages="$scratch/the packages"
prefix="$scratch/un packed"
programs=$scratch/programs

setup_file() {
    needs_perf_events
    needs "$debian_papi" /usr/include/papi.h
    mkdir "$programs"
    cp ctests/release/consumers/tour "$programs"
    for program in count imbalance; do
        cc -g -Wall -Wextra -Werror "ctests/release/consumers/$program.c" -o "$programs/$program" -lpapi
    done
    export elsewhere=without_the_checkout
    without_the_checkout test -d "$scratch" 2>/dev/null || elsewhere="env"
    # Without conda-forge's packages, the other tests still run on packages for this machine.
    export glibc=2.28
    packaging/with-glibc 2.28 true || glibc=$(own_glibc)
}

own_glibc() { getconf GNU_LIBC_VERSION | cut -d ' ' -f 2; }
needs_the_sysroot() { [[ $glibc == 2.28 ]] || missing "conda-forge's sysroot"; }

# Runs a command with an empty folder in the place of the checkout.
checkout=$PWD
without_the_checkout() {
    # shellcheck disable=SC2016
    in_mount_namespace sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$checkout" "$@"
}

# tour WRAPPER PAPI LIBDIR
tour() {
    cp "$programs"/* "$work"
    chmod -R a+rwX "$work"
    cd "$work"
    "$1" ./tour "${@:2}"
}

# The packages are a build of their own, which does not need the minutes that full optimisation takes.
build_folder=${CARGO_TARGET_DIR:-target}/dist
make_dist() {
    CARGO_TARGET_DIR=$build_folder CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
        CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 make --silent dist GLIBC="$glibc" "$@"
}

unpack_the_tarball() {
    make_dist DIST="$packages"
    mkdir -m 755 "$prefix"
    tar --extract --preserve-permissions --file="$(echo "$packages"/*.tar.gz)" --directory="$prefix" --strip-components=1
}

@test "makes_a_tarball" {
    once unpack_the_tarball
    diff /dev/null <(find "$prefix" -xtype l -o -lname '/*' -o ! -perm -o=r -o ! -type l -perm /go=w)
    cmp LICENSE "$prefix/share/doc/rpapi/LICENSE"
    cmp LICENSE-PAPI "$prefix/share/doc/rpapi/LICENSE-PAPI"
    cmp CHANGELOG.md "$prefix/share/doc/rpapi/CHANGELOG.md"
    grep -A3 '^libc [0-9]' "$prefix/share/doc/rpapi/THIRD-PARTY-NOTICES" | grep -x 'Licence: MIT OR Apache-2.0'
    grep -q 'Permission is hereby granted' "$prefix/share/doc/rpapi/THIRD-PARTY-NOTICES"
    find "$prefix" -type f -perm -u=x ! -name '*.py' -exec readelf --dynamic {} + >"$work/dynamic"
    if grep -E 'RPATH|RUNPATH' "$work/dynamic"; then fail "a folder is built in"; fi
}

@test "the_wheel_does_each_job" {
    needs "$pythons/3.10/bin/python3"
    once unpack_the_tarball
    "$pythons/3.10/bin/python3" -m venv "$work/environment"
    "$work/environment/bin/pip" install --quiet --no-index "$packages"/rpapi-*-py3-none-manylinux_"${glibc/./_}_$(uname -m)".whl
    local home
    home=$("$work/environment/bin/python" -m rpapi --prefix)
    packaging/glibc-needed "$home" "$glibc"
    tour "$elsewhere" "$work/environment/bin/papi" "$home/lib"
}

@test "packing_again_gives_the_same_bytes" {
    once unpack_the_tarball
    (umask 077 && TZ=Asia/Tokyo TMPDIR=$work make_dist DIST="$work/again")
    diff --recursive "$packages" "$work/again"
}

# newest_version GLIBC|GCC: of the symbols that the tarball takes from that library.
newest_version() {
    find "$prefix" -type f ! -name '*.py' \( -path '*/bin/*' -o -name '*.so*' \) -exec objdump --dynamic-syms {} + |
        grep -oE "\b$1_[0-9.]+" | cut -d_ -f2 | sort --version-sort | tail -n 1
}

# dpkg judges by a copy of the system's list of packages, and unpacks into a folder of ours.
root=$scratch/root
needs_dpkg() { needs dpkg-deb dpkg-shlibdeps /usr/bin/papi_avail; }
install_the_deb() {
    once unpack_the_tarball
    mkdir -p "$root/var/lib/dpkg"/{info,updates}
    cp /var/lib/dpkg/status "$root/var/lib/dpkg"
    cp /var/lib/dpkg/info/{format,*.list} "$root/var/lib/dpkg/info"
    local dpkg=(dpkg --root="$root" --log=/dev/null --force-not-root --force-bad-path --refuse-overwrite --no-triggers)
    "${dpkg[@]}" --listfiles libpapi-dev libsde1 papi-tools >/dev/null
    "${dpkg[@]}" --install "$packages"/*.deb
    "${dpkg[@]}" --status rpapi | grep -x 'Status: install ok installed'
    grep 'University of Tennessee' "$root/usr/share/doc/rpapi/copyright"
    # Nothing else is where a shell, a compiler or the loader would find it.
    diff <(cd "$root/usr" && find . -maxdepth 2 ! -path './share*' | sort) <(printf '%s\n' . ./bin ./bin/papi ./lib ./lib/rpapi)
    diff /dev/null <(find "$root" -xtype l)
}

# Debian's own tool names the packages. It asks for glibc 2.34 wherever sysconf is called, whatever the program
# was built with, so the version is that of the newest symbol.
@test "the_deb_depends_on_what_it_needs" {
    needs_dpkg
    once unpack_the_tarball
    cd "$work"
    mkdir debian && touch debian/control
    find "$prefix" -type f -perm -u=x -exec dpkg-shlibdeps -O {} + | cut -d= -f2- | tr , '\n' >needed
    dpkg-deb --field "$packages"/*.deb Depends | tr , '\n' >declared
    diff <(awk '{ print $1 }' needed) <(awk '{ print $1 }' declared)
    grep -Fx "libc6 (>= $(newest_version GLIBC))" declared
    grep -Fx ' libgcc-s1 | libgcc1' declared
}

is_at_most() { [[ -n $1 ]] && printf '%s\n' "$@" | sort --version-sort --check; }

# GCC 8 added no version to libgcc_s.
@test "needs_no_symbol_newer_than_rhel_8s" {
    needs_the_sysroot
    once unpack_the_tarball
    is_at_most "$(newest_version GLIBC)" 2.28
    is_at_most "$(newest_version GCC)" 7.0.0
}

# is_refused MESSAGE COMMAND...
is_refused() {
    if "${@:2}" 2>"$work/errors"; then fail "it succeeded"; fi
    grep -E "$1" "$work/errors"
}

needs_a_newer_glibc() {
    needs_the_sysroot
    is_at_most 2.30 "$(own_glibc)" || skip "this machine's glibc is too old to cause a refusal"
}

# gettid came with glibc 2.30.
@test "newer_needs_are_refused" {
    needs_a_newer_glibc
    local library=(-shared -fPIC -xc - -o "$work/lib/library.so") source='int gettid(void); int id(void) { return gettid(); }'
    mkdir "$work/lib"
    cc "${library[@]}" <<<"$source"
    is_refused 'library.so needs GLIBC_2.30, which glibc 2.28 lacks' packaging/glibc-needed "$work/lib" 2.28
    packaging/with-glibc 2.28 packaging/target-cc "${library[@]}" <<<"$source"
    is_refused 'library.so needs gettid,' packaging/glibc-needed "$work/lib" 2.28
    cc "${library[@]}" -xnone -Wl,--no-as-needed "$debian_papi" <<<''
    is_refused 'library.so needs \[libpapi.so.7.0\]' packaging/glibc-needed "$work/lib" 2.28
}

# The sysroot is not in the cache, and the first micromamba on the PATH fails.
@test "nothing_is_packed_without_the_sysroot" {
    needs_a_newer_glibc
    mkdir "$work/bin"
    ln -s "$(type -P false)" "$work/bin/micromamba"
    PATH=$work/bin:$PATH RPAPI_CACHE=$work/cache is_refused 'could not fetch sysroot_linux-.*=2.28' make_dist DIST="$work/packages"
    grep -F 'GLIBC=2.' "$work/errors"
    is_refused 'no version of glibc' make_dist GLIBC=rhel8 DIST="$work/packages"
    [[ ! -e $work/packages ]]
    rmdir "$work/cache"
}

# A second build of the packages would take minutes. The cross compiler's own glibc gives any program 2.34.
@test "builds_for_arm64_too" {
    needs_the_sysroot
    needs aarch64-linux-gnu-gcc
    mkdir "$work/bin"
    export CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu
    packaging/with-glibc 2.28 packaging/target-cc ctests/release/consumers/late.c -ldl -o "$work/bin/late"
    readelf --file-header "$work/bin/late" | grep -w AArch64
    diff <(packaging/glibc-needed "$work/bin") - <<<2.17
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=no-such-cc is_refused 'no-such-cc is missing' make_dist DIST="$work/packages"
}

# The tests from here to `on_a_glibc` build with $compiler, and run their programs through $system.

# build OUTPUT SOURCE 'PKG-CONFIG ARGUMENTS' [FLAG...]: in the test's folder. xargs splits pkg-config's words as a shell would.
build() {
    cd "$work"
    # shellcheck disable=SC2086
    PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig pkg-config --cflags --libs $3 |
        xargs "$compiler" -g -Wall -Wextra -Werror "$checkout/ctests/$2" -o "$1" "${@:4}"
}

on_system() { "$system" env LD_LIBRARY_PATH="$prefix/lib" PAPI_COMPONENT_PATH="$prefix/lib/papi/examples" "$@"; }
papi() { on_system "$prefix/bin/papi" "$@"; }
lacks() { if readelf --dynamic "$2" | grep -F "[$1"; then fail "$2 is linked with $1"; fi; }

# total PATTERN <FOLDED STACKS
total() { grep -E "$1" | awk '{ sum += $NF } END { print sum + 0 }'; }
is_about() { (($1 > $2 - 50 && $1 < $2 + 50)) || fail "$1 is not about $2"; }

# does_the_jobs THREADS COMMAND...: alone, under papi stat and under papi record. The main thread, the child and each
# other thread touch 1,000 pages twice.
does_the_jobs() {
    on_system "${@:2}"
    papi stat -e page-faults,sde:::jobs::counter -- "${@:2}" 2>&1 | tee table
    grep -E 'sde:::jobs::counter +42\b' table
    papi record -e minor-faults@1 -- "${@:2}"
    papi report --folded papi-profile.json | grep ';count_faults;touch ' | tee stacks
    is_about "$(total '^main;' <stacks)" 4000
    is_about "$(total '^worker;' <stacks)" $(($1 * 2000))
}

a_program_with_threads() {
    build jobs release/consumers/jobs.c 'papi sde' -pthread
    does_the_jobs 4 ./jobs
}

a_program_without_libpthread() {
    build jobs release/consumers/jobs.c 'papi sde' -DWITHOUT_THREADS
    lacks libpthread jobs
    does_the_jobs 0 ./jobs
}

a_program_that_loads_libpthread_late() {
    build jobs.so release/consumers/jobs.c 'papi sde' -pthread -shared -fPIC
    "$compiler" -Wall -Wextra -Werror "$checkout/ctests/release/consumers/late.c" -o late -ldl
    lacks libpthread late
    does_the_jobs 4 ./late ./jobs.so
}

# Its first marker loads libpapi-stat.so, and with that libpthread.
a_program_with_likwids_markers() {
    build marked release/consumers/imbalance.c papi -Wl,--as-needed -DPAPI_hl_region_{begin=likwid_markerStart,end=likwid_markerStop}Region \
        -L"$prefix/lib/papi/likwid" -l:liblikwid.so.5
    lacks libpapi marked
    lacks libpthread marked
    papi stat -e page-faults -- ./marked 2>&1 | tee table
    grep -E '^ *solve .* 2,0[0-3][0-9]\b' table
}

a_static_program() {
    build jobs release/consumers/jobs.c '--static papi sde' -static
    "$system" ./jobs
}

the_archives_through_cmake() {
    cmake -S ctests/release/consumers -B "$work" -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_COMPILER="$compiler" -DLANGUAGE=C -DSOURCE=jobs.c
    MAKEFLAGS='' cmake --build "$work" --target static
    cd "$work"
    lacks libpapi static
    lacks libsde static
    does_the_jobs 4 ./static
}

# global_arrays PACKAGE: each of two threads makes 200 operations.
global_arrays() {
    cd "$work"
    "$compiler" -O2 -DINTEGER=long -fPIC "$checkout/ctests/tools/arrays/stand_in.c" "${@:2}"
    build client tools/arrays/client.c "$1" -DINTEGER=long -pthread "$work"/ga.*
    papi record --ga-period 1 -- ./client 2 100
    (($(papi report --folded --metric ga:one-sided papi-profile.json | total 'exchange;') == 400))
}
a_static_global_arrays() { global_arrays papi-ga -c -o ga.o; }
a_shared_global_arrays() { global_arrays papi -shared -o ga.so; }

needs_the_old_system() {
    needs_the_sysroot
    [[ $HOSTTYPE == x86_64 && $elsewhere != env ]] || skip "the old system is x86-64, and takes root or a user namespace"
    needs micromamba
    once set_up_old_system
}

# on_a_glibc GLIBC/TEST
on_a_glibc() {
    local compiler=cc system=env
    if [[ $1 == *cmake ]]; then needs cmake; else needs pkg-config; fi
    if [[ $1 == glibc_2.28/* ]]; then
        needs_the_old_system
        compiler=$old_cc system=on_old_system
    fi
    once unpack_the_tarball
    "${1#*/}"
}
add_tests on_a_glibc printf '%s\n' {this_glibc,glibc_2.28}/{a_static_program,a_{static,shared}_global_arrays,the_archives_through_cmake} \
    {this_glibc,glibc_2.28}/a_program_{with_threads,without_libpthread,that_loads_libpthread_late,with_likwids_markers}

@test "glibc_2.28/is_set_up" { needs_the_old_system; }

# Debian's PAPI does not load there, so a library whose calls fail stands for the system's.
@test "glibc_2.28/the_tarball_does_each_job" {
    needs_the_old_system
    once unpack_the_tarball
    local program programs=$work/programs
    mkdir "$programs"
    cp ctests/release/consumers/tour "$programs"
    printf 'int PAPI_hl_region_%s(void) { return -1; }\n' begin end |
        "$old_cc" -shared -fPIC -xc - -Wl,-soname,libpapi.so.7.0 -o "$old_root/lib64/libpapi.so.7.0"
    for program in count imbalance; do
        "$old_cc" -g -idirafter /usr/include "ctests/release/consumers/$program.c" -o "$programs/$program" "$prefix/lib/libpapi.so.7.0"
    done
    tour on_old_system "$prefix/bin/papi" "$prefix/lib"
}

# This is the step of `make install` that leans most on binutils. A linker only prints that an unwind table is bad.
@test "glibc_2.28/old_binutils_seal_the_archive" {
    needs_the_old_system
    once unpack_the_tarball
    local built=("$build_folder"/glibc-2.28/x86_64-*/release/libpapi_7_2.{a,so})
    CARGO_BUILD_TARGET=old CARGO_TARGET_OLD_LINKER=$old_cc packaging/seal-archive "${built[@]}" "$work/libpapi.a"
    cd "$work"
    "$old_cc" "$checkout/ctests/release/consumers/jobs.c" -I"$prefix/include" libpapi.a "$prefix/lib/libsde.a" -lpthread -ldl -lrt -lm \
        -o jobs 2>&1 | diff /dev/null -
    on_old_system ./jobs
}

needs_nobody() {
    ((EUID == 0 && $(</proc/sys/kernel/perf_event_paranoid) <= 2)) ||
        skip "only root can become another user, on a kernel that lets all count"
    open_the_folders
}
as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/nonexistent "$@"; }

# The tests of the library's main calls. Each says itself what this user is not allowed.
@test "nobody_passes_the_librarys_tests" {
    needs_nobody
    once unpack_the_tarball
    local tests=("$bin"/behaviour/{counts,overflow,processes,regions,threads})
    build_programs "${tests[@]}"
    chmod -R a+rX "$bin/behaviour"
    cd "$scratch"
    for program in "${tests[@]}"; do
        as_nobody LD_LIBRARY_PATH="$prefix/lib" TEST_LIBDIR="$prefix/lib" "$program" | tee "$work/results"
        grep -q ^PASS "$work/results"
    done
}

# The command of the manual, on a repository of the sources as they are now. It builds without
# optimisation, and shares the other crates with the suite `rust`.
@test "cargo_installs_a_papi_that_counts" {
    needs_cargo_with_git
    commit_the_sources
    local papi=$work/bin/papi words status=0
    read -ra words < <(sed -n "s,^cargo \(install .*\)URL_OF_THIS_REPOSITORY,\1file://$repository,p" docs/install.md)
    # Cargo takes the files of its own checkout for unchanged, and would use crates that were built from older sources.
    "${CARGO:-cargo}" build --quiet -p rpapi-utils
    CARGO_BUILD_BUILD_DIR=${CARGO_TARGET_DIR:-target} "${CARGO:-cargo}" "${words[@]}" --debug --root "$work" --target-dir "$work/target"
    cd "$work"
    PAPI_EVENTS=perf::TASK-CLOCK with_our_libraries "$papi" stat -e page-faults -- "$programs/imbalance" 2>&1 | tee table
    grep -E '^ +page-faults +[3-9],[0-9]{3}\b' table
    grep -E "Regions were not counted: .*libpapi-markers.so is missing.*make install" table
    "$papi" record -- touch ran 2>errors || status=$?
    [[ $status == 125 && ! -e ran && ! -e papi-profile.json ]]
    grep -E "libpapi-record.so is missing.*make install" errors
    [[ $("$papi" doctor | grep -cE '^  (Regions|Profiles) +no .*make install') == 2 ]]
}

@test "the_tours_run_without_the_checkout" {
    [[ $elsewhere != env ]] || skip "only root or a user namespace can hide it, so the tours run beside it"
    without_the_checkout test ! -e "$checkout/Makefile"
}

@test "the_tarball_does_each_job" {
    once unpack_the_tarball
    tour "$elsewhere" "$prefix/bin/papi" "$prefix/lib"
}

@test "the_deb_installs_beside_debians_papi" {
    needs_dpkg
    once install_the_deb
}

@test "the_deb_does_each_job" {
    needs_dpkg
    once install_the_deb
    tour "$elsewhere" "$root/usr/bin/papi" "$root/usr/lib/rpapi/lib"
}

@test "nobody_does_each_job" {
    needs_nobody
    once unpack_the_tarball
    tour as_nobody "$prefix/bin/papi" "$prefix/lib"
}
