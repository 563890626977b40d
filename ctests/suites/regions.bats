# Reports of regions from whole programs, and PAPI's own scripts as their readers.
source ctests/harness/suite.sh

lib=$TEST_PREFIX/lib
samples=$PWD/src/highlevel/tests/reports
build=(cc -Wall -Wextra -Werror ctests/release/consumers/regions.c -I"$TEST_PREFIX/include")
# The library registers its events after the first region has begun, and one of them never.
export PAPI_EVENTS=perf::TASK-CLOCK,sde:::solver::work,sde:::solver::residual,sde:::solver::misspelt

setup_file() { "${build[@]}" -L"$lib" -lpapi -lsde -o "$scratch/program"; }

# values KEY: those of every member called KEY that is no object, on one line.
values() { sed -n "s/^ *\"$1\":\([^{,]*\),\?$/\1/p" papi_hl_output/* | paste -sd ' '; }

# reports_floats PROGRAM
reports_floats() {
    cd "$work"
    with_our_libraries "$1" 2>warnings
    diff <(values name) - <<<'"program" "step" "step" "step"'
    diff <(values sde:::solver::work) - <<<'0.5 0.5 0.5'
    diff <(values sde:::solver::residual) - <<<'0.5 0.25 0.125'
    diff <(values type) - <<<'"delta" "delta" "instant"'
    diff <(grep -c . warnings) - <<<1
    grep misspelt warnings
}

@test "a_static_program_reports_too" {
    "${build[@]}" "$lib/libpapi.a" "$lib/libsde.a" -lpthread -ldl -lrt -lm -Wl,--gc-sections -o "$work/static"
    reports_floats "$work/static"
}

# reads_our_reports SCRIPT OPTION
reads_our_reports() {
    needs python3 "$1"
    cd "$work"
    for aggregate in 0 1; do
        for rank in 0 1; do
            PAPI_OUTPUT_DIRECTORY=$aggregate PAPI_HL_AGGREGATE=$aggregate PMI_RANK=$rank \
                with_our_libraries "$scratch/program"
        done
        python3 "$1" "$2" $aggregate/papi_hl_output >summary
        grep '"Region count": 6' summary
        grep '"Number of ranks": 2' summary
    done
    for folder in ./*/papi_hl_output "$samples"/*; do
        for form in {summary,detail}' '{raw,derived}; do
            python3 "$1" "$2" "$folder" --type "${form% *}" --notation "${form#* }" | grep step
        done
    done
}

@test "each_mpi_run_has_its_folder" {
    needs mpirun.openmpi
    cd "$work"
    for ranks in 4 2; do
        with_our_libraries on_ranks $ranks "$scratch/program"
    done
    diff <(ls papi_hl_output) <(printf 'rank_%06d.json\n' 0 1)
    diff <(ls papi_hl_output-*) <(printf 'rank_%06d.json\n' 0 1 2 3)
}

@test "reports_floats" { reports_floats "$scratch/program"; }
@test "read_by_7.0" { reads_our_reports /usr/bin/papi_hl_output_writer --source; }
@test "read_by_our_writer" { reads_our_reports "$TEST_PREFIX/bin/papi_hl_output_writer.py" --source_dir; }

@test "our_writer_agrees_with_papis" {
    needs "$papi_72/bin/papi_hl_output_writer.py" jq
    local samples=$PWD/utils/report/tests/samples
    cd "$work"
    mkdir run
    cp "$samples/papi-7.0.json" run/rank_000000.json
    for ranks in 1 2; do
        for form in {summary,detail}\ --notation\ {raw,derived}; do
            for writer in "$papi_72" "$TEST_PREFIX"; do
                # shellcheck disable=SC2086
                python3 "$writer/bin/papi_hl_output_writer.py" --source_dir run --type $form | jq . >"$ranks${writer//\//_}"
            done
            diff "$ranks"_*
        done
        cp run/rank_000000.json run/rank_000001.json
    done
}

@test "read_by_7.2" { reads_our_reports "$papi_72/bin/papi_hl_output_writer.py" --source_dir; }
