# The Fortran interface, from Fortran.
source ctests/harness/suite.sh

@test "each_subroutine_has_four_spellings" {
    nm --dynamic --defined-only "$TEST_PREFIX/lib/libpapi.so" | awk '{ print $3 }' | sort >"$work/exported"
    grep -x 'papif_.*[^_]' "$work/exported" | sed 's/.*/&_\n&__\n\U&/' | sort >"$work/expected"
    grep -qx PAPIF_READ "$work/expected"
    diff /dev/null <(comm -23 "$work/expected" "$work/exported")
}

# build NAMING: the option that chooses how gfortran spells a subroutine's name.
build() {
    local folder=$scratch/$1
    mkdir "$folder"
    build_programs
    gfortran "-f$1" -std=f2008 -ffree-line-length-none -Wall -Wextra -Werror -J "$folder" -I"$TEST_PREFIX/include" \
        ctests/library/fortran/calls.F90 "$bin/harness.a" -L"$TEST_PREFIX/lib" -lpapi -pthread -ldl -o "$folder/calls"
}

# run_part NAMING/PART
run_part() {
    needs gfortran
    once build "${1%/*}"
    mkdir "$work/regions"
    PAPI_OUTPUT_DIRECTORY=$work/regions passes_or_skips with_our_libraries "$scratch/${1%/*}/calls" "${1#*/}"
    [[ $1 != */regions ]] || grep -r '"the region"' "$work/regions"
}

add_tests run_part printf '%s\n' {no-underscoring,second-underscore}/{counting,strings} \
    underscoring/{counting,building,options,inheriting,strings,machine,regions,removed_calls,threads}
