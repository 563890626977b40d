# `papi report` on real parallel runs, on a terminal, and in a browser.
source ctests/harness/suite.sh
source ctests/harness/browser.sh

papi=$TEST_PREFIX/bin/papi
tests=$PWD/utils/report/tests
build=(cc -Wall -Wextra -Werror "$PWD/ctests/release/consumers/imbalance.c" -o program)
ours=(-I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" "-Wl,-rpath,$TEST_PREFIX/lib" -lpapi)

# shows_the_imbalance FOLDER: of the page faults, which the first call of a region may add a few to.
shows_the_imbalance() {
    "$papi" report "$1" --csv merged.csv
    awk -F , '
        function near(value, expected) { return value >= expected && value < expected + 20 }
        tolower($5) !~ /page-faults/ || $7 != "\"inclusive\"" || $10 != 4 { next }
        $3 == "\"main/setup\"" && near($11, 1000) && near($13, 1000) { even = 1 }
        $3 == "\"main/solve\"" && near($11, 2000) && near($12, 4000) && near($13, 10000) &&
            $14 > 1.48 && $14 < 1.52 && $15 == 2 { uneven = 1 }
        END { exit !(even && uneven) }' merged.csv
}

@test "an_imbalance_under_papi_stat_shows" {
    needs mpirun.openmpi
    needs_perf_events
    cd "$work"
    "${build[@]}" "${ours[@]}"
    on_ranks 4 "$papi" stat -e page-faults -o run -- ./program
    shows_the_imbalance run
}

@test "an_imbalance_in_our_high_level_files_shows" {
    needs mpirun.openmpi
    needs_perf_events
    cd "$work"
    "${build[@]}" "${ours[@]}"
    PAPI_EVENTS=perf::PAGE-FAULTS on_ranks 4 ./program
    shows_the_imbalance papi_hl_output
}

# Each rank gets a folder: one of PAPI's may move a shared one aside, with another's report in it.
@test "an_imbalance_in_the_files_of_7.2_shows" {
    needs mpirun.openmpi "$papi_72/lib/libpapi.so"
    needs_perf_events
    cd "$work"
    "${build[@]}" -I"$papi_72/include" -L"$papi_72/lib" "-Wl,-rpath,$papi_72/lib" -lpapi
    mkdir 0 1 2 3 run
    PAPI_EVENTS=perf::PAGE-FAULTS on_ranks 4 sh -c "PAPI_OUTPUT_DIRECTORY=\$OMPI_COMM_WORLD_RANK exec ./program"
    mv [0-3]/papi_hl_output/* run
    shows_the_imbalance run
}

@test "a_skipped_file_is_named_and_the_rest_reported" {
    cd "$work"
    mkdir run
    cp "$tests/samples/stat-1.json" run
    head -c 40 run/stat-1.json >run/cut.json
    mkfifo run/pipe
    if "$papi" report run >out 2>errors; then fail "the status is 0"; fi
    diff errors - <<<$'papi: skipped run/pipe: it is not a regular file\npapi: skipped run/cut.json: it is truncated'
    grep step out
    diff <("$papi" report run/stat-1.json) <("$papi" report <(cat run/stat-1.json))
}

@test "only_a_terminal_gets_colour_and_progress" {
    needs script
    cd "$work"
    export TERM=xterm
    unset NO_COLOR
    local command
    printf -v command '%q ' "$papi" report "$tests/samples/stat-1.json"
    script -qec "$command" /dev/null >coloured
    grep -F $'\e[1mInclusive totals' coloured
    grep -E '\[[=> ]+\] +[0-9]+%' coloured
    NO_COLOR=1 script -qec "$command" /dev/null >plain
    grep 'Inclusive totals' plain
    if grep $'\e\\[[0-9;]*m' plain; then fail "NO_COLOR is ignored"; fi
    bash -c "$command" >piped 2>&1
    if grep -E $'\e|\r' piped; then fail "a pipe gets a terminal's codes"; fi
}

@test "only_a_terminal_is_told_which_files_were_written" {
    needs script
    cd "$work"
    local command
    printf -v command '%q ' "$papi" report "$tests/samples/stat-1.json" --html page.html --csv
    script -qec "$command >sheet.csv" /dev/null >shown
    diff <(grep -o 'papi: wrote [[:print:]]*' shown) - <<<'papi: wrote page.html'
    bash -c "$command" >sheet.csv 2>errors
    finds_nothing wrote errors
}

@test "the_page_of_regions_works_in_a_browser" {
    passes_in_a_browser regions
}
