# shellcheck shell=bash
# Programs compiled against the real PAPI print the same on our library as on PAPI's.
source ctests/harness/suite.sh

# compare_with VERSION INCLUDE_FOLDER LIBDIR
compare_with() {
    needs "$1" "$2/papi.h" "$3/libpapi.so.$1" || return 0
    build_programs differential OUT="$scratch/$1" PAPI_CFLAGS="-isystem '$2'" PAPI_LIBS="-L'$3' -lpapi"
    ctests/harness/compare-programs "$suite/$1" "$scratch/$1/differential" "$3" "$TEST_PREFIX/lib"
}

compare_with 7.0 /usr/include "$debian_libdir"
compare_with 7.2 "$papi_72/include" "$papi_72/lib"
