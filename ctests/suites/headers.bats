# The headers compile cleanly in every dialect, and say what PAPI's say; and the scope guard of papi.hpp works.
source ctests/harness/suite.sh

ours=$TEST_PREFIX/include
strict=(-pedantic -Wall -Wextra -Werror -I"$ours")
# Without this, a missing header would let the compilers test the system's.
setup_file() { ls "$ours"/{papi,papiStdEventDefs,fpapi,f77papi,f90papi}.h "$ours/papi.hpp"; }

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

# guard_compiles COMPILER: cleanly in each dialect, except that a guard without a name gets a warning.
guard_compiles() {
    needs "$1"
    local standard program='#include <papi.hpp>
#include <type_traits>
static_assert(!std::is_copy_constructible<papi::region>::value && !std::is_copy_assignable<papi::region>::value, "");
static_assert(std::is_nothrow_destructible<papi::region>::value, "");
void f(const std::string &name) { papi::region NAME(ARGUMENT); (void)name; }'
    for standard in 11 20; do
        local compile=("$1" -x c++ "-std=c++$standard" "${strict[@]}" -fsyntax-only -)
        "${compile[@]}" -DNAME=guard -DARGUMENT='"x"' <<<"$program"
        for argument in '"x"' 'name + "x"'; do
            if "${compile[@]}" -DNAME= -DARGUMENT="$argument" <<<"$program" 2>"$work/log"; then fail "no warning"; fi
            grep -E 'unused-(result|value)' "$work/log"
        done
    done
}

@test "guard/g++" { guard_compiles g++; }
@test "guard/clang++" { guard_compiles clang++-14; }

@test "guard/ends_nested_regions_when_an_exception_passes" {
    needs c++ jq
    needs_perf_events
    cd "$work"
    c++ -std=c++17 -O2 "${strict[@]}" -x c++ - -o program -L"$TEST_PREFIX/lib" -lpapi <<'END'
#include <papi.hpp>
#include <sys/mman.h>
#include <unistd.h>

static void fault(int times)
{
    while (times--)
        *static_cast<volatile char *>(mmap(nullptr, getpagesize(), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) = 1;
}

int main()
{
    for (int round = 0; round < 3; round++) {
        try {
            papi::region outer("outer");
            fault(1000);
            papi::region middle(std::string_view("middle!", 6));
            fault(2000);
            papi::region inner(std::string("inner"));
            fault(4000);
            throw 0;
        } catch (int) {
            fault(8000);
        }
    }
}
END
    PAPI_EVENTS=perf::PAGE-FAULTS PAPI_HL_AGGREGATE=1 with_our_libraries ./program 2>warnings
    finds_nothing . warnings
    jq -r '.threads[].regions[] | [.name, .parent_region_id, .region_count, (."perf::PAGE-FAULTS" | tonumber / 1000 | floor)] |
        join(" ")' papi_hl_output/*.json | diff - <(printf '%s\n' 'outer -1 3 21' 'middle 0 3 18' 'inner 1 3 12')
}

# The program has its own two calls, so that a begin can fail and each end is seen.
@test "guard/ends_only_what_it_began_under_the_same_name" {
    needs c++
    c++ -std=c++11 -O2 "${strict[@]}" -x c++ - -o "$work/program" <<'END'
#include <cassert>
#include <papi.hpp>

static std::string calls;
static int result;

int PAPI_hl_region_begin(const char *name) { return calls += std::string("+") + name, result; }
int PAPI_hl_region_end(const char *name) { return calls += std::string("-") + name, result; }

int main()
{
    for (std::size_t length : {0, PAPI_MAX_STR_LEN - 1, PAPI_MAX_STR_LEN, 5000}) {
        const std::string name(length, 'a');
        calls.clear();
        {
            std::string changing = name;
            papi::region guard(changing.c_str());
            changing.assign(length, 'b');
            assert(guard.status() == PAPI_OK && calls == "+" + name);
        }
        assert(calls == "+" + name + "-" + name);
    }
    calls.clear();
    {
        papi::region early("early");
        result = PAPI_EMISC;
        assert(early.end() == PAPI_EMISC && early.status() == PAPI_EMISC);
        result = PAPI_ENOMEM;
        papi::region failed("failed"), null(static_cast<const char *>(nullptr));
        assert(failed.status() == PAPI_ENOMEM && null.status() == PAPI_EINVAL);
    }
    assert(calls == "+early-early+failed");
}
END
    "$work/program"
}
