# The headers compile cleanly in every dialect, and say what PAPI's say.
source ctests/harness/suite.sh

ours=$TEST_PREFIX/include
strict=(-pedantic -Wall -Wextra -Werror -I"$ours")
# Without this, a missing header would let the compilers test the system's.
setup_file() { ls "$ours"/{papi,papiStdEventDefs,fpapi,f77papi,f90papi}.h; }

# compiles COMPILER OPTION...
compiles() {
    needs "$1"
    "$@" "${strict[@]}" -fsyntax-only - <<'END'
#include <papiStdEventDefs.h>
enum { first_preset = PAPI_L1_DCM };
#include <papi.h>
#include <papi.h>
#if PAPI_VERSION < PAPI_VERSION_NUMBER(7, 2, 0, 0) || PAPI_VERSION_MAJOR(PAPI_VER_CURRENT) != 7
#error the version does not work in the preprocessor
#endif
typedef char kinds_are_told_apart[IS_PRESET(PAPI_TOT_INS) && !IS_NATIVE(PAPI_UE_MASK) ? 1 : -1];
int from_system_headers(pid_t process) { return process < INT_MAX ? SIGINT : 0; }
END
}

@test "own_removed_calls_can_be_kept" {
    printf '#include <papi.h>\nvoid PAPI_flops(void) {}\n' |
        cc "${strict[@]}" -DPAPI_NO_REMOVED_CALLS -fsyntax-only -x c -
}

# preset_codes FOLDER: every preset of the header in FOLDER, with its code.
preset_codes() {
    {
        printf '#include <papi.h>\n#include <stdio.h>\nint main(void) {\n'
        cc -E -dM "$1/papi.h" | sed -n 's/^#define \(PAPI_[A-Z0-9_]*\) (\1_idx.*/printf("\1 %x\\n", \1);/p' | sort
        echo '}'
    } | cc -I"$1" -x c - -o "$work/presets"
    "$work/presets"
}

@test "presets_are_papis" {
    needs "$papi_72/include/papi.h"
    preset_codes "$ours" >"$work/ours"
    grep -x 'PAPI_TOT_INS 80000032' "$work/ours"
    preset_codes "$papi_72/include" | diff - "$work/ours"
}

# C refuses a second declaration of a function whose type differs from the first.
@test "prototypes_are_papis" {
    needs "$papi_72/include/papi.h"
    cc -fsyntax-only -x c -aux-info "$work/declared" "$papi_72/include/papi.h"
    grep -o 'extern .*PAPI_.*' "$work/declared" >"$work/prototypes"
    {
        echo '#include <papi.h>'
        echo 'void every_function_is_declared(void) {'
        sed 's/.*\(PAPI_[a-z_]*\) (.*/(void)\1;/' "$work/prototypes"
        echo '}'
        cat "$work/prototypes"
    } | cc "${strict[@]}" -fsyntax-only -x c -
}

# fortran_values FOLDER HEADER FORM: the value in that header of every constant that PAPI 7.0's Fortran has,
# but those that depend on the version.
fortran_values() {
    local include="      include '$2'"
    [[ $2 == fpapi.h ]] && include="#include \"$2\""
    {
        printf '%s\n' '      program values' '      implicit none' "$include"
        awk '$1 == "#define" && $2 !~ /_VER|_NUM_ERRORS/ { print "      print *, " $2 }' /usr/include/fpapi.h
        echo '      end'
    } >"$work/values.F"
    gfortran -std=f2003 -Wall -Werror "-f$3-form" -I"$1" "$work/values.F" -o "$work/values"
    "$work/values"
}

fortran_header_is_papis() {
    needs gfortran /usr/include/fpapi.h
    fortran_values /usr/include f77papi.h fixed >"$work/theirs"
    for form in fixed free; do
        fortran_values "$ours" "$1" $form | diff "$work/theirs" -
    done
}

@test "c99" { compiles cc -x c -std=c99 -Wstrict-prototypes; }
@test "c11" { compiles cc -x c -std=c11 -Wstrict-prototypes; }
@test "c++11" { compiles c++ -x c++ -std=c++11; }
@test "c++20" { compiles c++ -x c++ -std=c++20; }
@test "fpapi.h" { fortran_header_is_papis fpapi.h; }
@test "f77papi.h" { fortran_header_is_papis f77papi.h; }
@test "f90papi.h" { fortran_header_is_papis f90papi.h; }
