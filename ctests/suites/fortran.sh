# shellcheck shell=bash
# The Fortran interface, from Fortran.
source ctests/harness/suite.sh

each_subroutine_has_four_spellings() {
    nm --dynamic --defined-only "$TEST_PREFIX/lib/libpapi.so" | awk '{ print $3 }' | sort >"$work/exported"
    grep -x 'papif_.*[^_]' "$work/exported" | sed 's/.*/&_\n&__\n\U&/' | sort >"$work/expected"
    grep -qx PAPIF_READ "$work/expected"
    diff /dev/null <(comm -23 "$work/expected" "$work/exported")
}

# run_part PROGRAM PART
run_part() {
    PAPI_OUTPUT_DIRECTORY=$work with_our_libraries "$@"
    [[ $2 != regions ]] || grep -r '"the region"' "$work"
}

# run_parts NAMING PART...: NAMING is the option that chooses how gfortran spells a subroutine's name.
run_parts() {
    local folder=$scratch/$1 status=0 part
    mkdir "$folder"
    gfortran "-f$1" -std=f2008 -ffree-line-length-none -Wall -Wextra -Werror -J "$folder" -I"$TEST_PREFIX/include" \
        ctests/library/fortran/calls.F90 "$scratch/harness.a" -L"$TEST_PREFIX/lib" -lpapi -pthread -ldl -o "$folder/calls"
    # The program exits with 77 where the kernel refuses all counting.
    with_our_libraries "$folder/calls" >"$folder/why" 2>&1 || status=$?
    if ((status == 77)); then
        skip "$1" "$(tail -n 1 "$folder/why")"
        return
    fi
    for part in "${@:2}"; do
        check "$1/$part" run_part "$folder/calls" "$part"
    done
}

check each_subroutine_has_four_spellings each_subroutine_has_four_spellings
if needs calls gfortran; then
    build_programs "$scratch/harness.a"
    run_parts underscoring counting building options inheriting strings machine regions removed_calls threads
    run_parts no-underscoring counting strings
    run_parts second-underscore counting strings
fi
