# The manual pages: each call and utility has one, each formats cleanly, and their examples work.
source ctests/harness/suite.sh

pages=$TEST_PREFIX/share/man
lib=$TEST_PREFIX/lib

# exported PATTERN: the functions of libpapi whose names match it.
exported() { nm --dynamic --defined-only "$lib/libpapi.so" | awk -v pattern="$1" '$3 ~ pattern { print $3 }' | sort; }

# shown SECTION NAME: the page as a user sees it.
shown() { LC_ALL=C MANWIDTH=80 man --warnings=w --manpath="$pages" --pager=cat "$@"; }

# The pages that are no links to others.
whole_pages() { grep -L '^\.so ' "$pages"/man[13]/*; }

@test "each_call_has_a_page_with_its_prototype" {
    needs man
    exported '^PAPI_' >"$work/calls"
    grep -x PAPI_read "$work/calls"
    basename -s .3 "$pages"/man3/PAPI_*.3 | sort | diff "$work/calls" -
    while read -r call; do
        page=$(man --manpath="$pages" --where 3 "$call")
        grep -qE "^[a-z][a-zA-Z_ ]* [*]?$call\(" "$page"
        [[ $(grep -cEx '\.SH "?(RETURN VALUE|ERRORS|SEE ALSO)"?' "$page") == 3 ]] || fail "$call(3) lacks a section"
    done <"$work/calls"
}

@test "each_fortran_subroutine_is_in_a_synopsis" {
    # The exception is a misspelling that PAPI exports.
    exported '^papif_.*[^_]$' | grep -vx papif_unregster_thread >"$work/subroutines"
    sed -n 's/^call PAPIF\([a-z_]*\)(.*/papif\1/p' "$pages"/man3/* | sort | diff "$work/subroutines" -
}

@test "each_utility_has_a_page_with_its_flags" {
    needs man python3
    for path in "$TEST_PREFIX"/bin/*; do
        shown 1 "${path##*/}" >"$work/page"
        # As PAPI's do, most utilities end with 1 after their help.
        "$path" --help >"$work/help" || true
        grep -oP '^ {2,6}(-\w, )?\K--?\w+' "$work/help" >"$work/flags"
        while read -r flag; do grep -qw -- "$flag" "$work/page"; done <"$work/flags"
    done
}

@test "pages_format_without_warnings" {
    needs man
    whole_pages >"$work/pages"
    while read -r page; do shown --local-file "$page" >/dev/null; done <"$work/pages" 2>"$work/warnings"
    finds_nothing . "$work/warnings"
}

@test "pages_refer_to_pages_and_names_that_exist" {
    sed 's/\\f[BIR]//g; s/\\-/-/g' "$pages"/man3/* "$pages"/man1/papi_* >"$work/text"
    grep -oiP '\bpapi[-\w.]*\([13]\)' "$work/text" | sort -u >"$work/references"
    while IFS='()' read -r name section; do
        [[ -e $pages/man$section/$name.$section ]] || fail "there is no page $name($section)"
    done <"$work/references"
    cat "$TEST_PREFIX"/include/*.h ctests/release/surface/variables.txt | grep -oP '\bPAPI_\w+' | sort -u >"$work/names"
    grep -oP '\bPAPI_\w+' "$work/text" | sort -u >"$work/used"
    finds_nothing -vxFf "$work/names" "$work/used"
}

# What a line of each example's output must be. The examples of regions are judged by their reports.
declare -gA prints=(
    [attach.c]='child: [1-9][0-9]{6,} ns'
    [enumerate.c]='perf::TASK-CLOCK: .+'
    [errors.c]='perf::TASK-CLOK: Event does not exist'
    [event_set.c]='event 0 is perf::PAGE-FAULTS'
    [inherit.c]='with children: [1-9][0-9]{7,} ns'
    [init.c]='perf_event: active'
    [multiplex.c]='perf::TASK-CLOCK: [1-9][0-9]{8,}'
    [overflow.c]='[1-9][0-9]+ calls in [1-9][0-9]+ ms'
    [profil.c]='[1-9][0-9]* samples at 0x[0-9a-f]+'
    [read.c]='three more steps: [1-9][0-9]{6,} ns'
    [region_guard.cpp]='step 2,step 1,step 0,solve'
    [regions.c]='(step,){10}solve'
    [threads.c]='all threads: [1-9][0-9]{6,} ns'
    [timers.c]='[1-9][0-9]{5,} us elapsed, [1-9][0-9]* us on a CPU'
)

example() {
    local file=${1#example/} compiler=cc
    [[ $file == *.c ]] || compiler=c++
    needs "$compiler" jq
    needs_perf_events
    grep -qx "@example $file" xtask/pages/calls/* || fail "no page shows $file"
    "$compiler" -O2 -Wall -Wextra -Werror -pthread "examples/calls/$file" -o "$work/example" \
        -I"$TEST_PREFIX/include" -L"$lib" -lpapi
    cd "$work"
    with_our_libraries ./example >output
    [[ ! -d papi_hl_output ]] || jq -r '[.threads[].regions[].name] | reverse | join(",")' papi_hl_output/*.json >output
    grep -Ex "${prints[$file]}" output
}

examples() { basename -a examples/calls/* | sed 's,^,example/,'; }
add_tests example examples
