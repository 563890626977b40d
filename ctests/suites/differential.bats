# Programs compiled against the real PAPI print the same on our library as on PAPI's.
source ctests/harness/suite.sh

# programs VERSION
programs() { basename -s .c ctests/compatibility/differential/*.c | sed "s,^,$1/,"; }

# build_against VERSION PREFIX LIBDIR
build_against() { make_programs differential OUT="$scratch/$1" PAPI_CFLAGS="-isystem '$2/include'" PAPI_LIBS="-L'$3' -lpapi"; }

# compare VERSION/PROGRAM
compare() {
    local version=${1%/*} program=differential/${1#*/} prefix=/usr libdir=$debian_libdir libpfm
    [[ $version == 7.0 ]] || prefix=$papi_72 libdir=$papi_72/lib
    needs "$prefix"/{include/papi.h,bin/papi_component_avail} "$libdir/libpapi.so.$version"
    libpfm=$(libpfm_for "$prefix/bin") || skip "this PAPI cannot count on this machine"
    once build_against "$version" "$prefix" "$libdir"
    reports "$program" env LD_PRELOAD="$libpfm" ctests/harness/compare-programs "$libdir" "$TEST_PREFIX/lib" "$scratch/$version/$program"
}

add_tests compare programs 7.0
add_tests compare programs 7.2
