# `papi stat` times MPI in programs that know nothing of it.
# shellcheck disable=SC2016 # Filters of jq.
source ctests/harness/suite.sh
source ctests/tools/runs/common.sh

sources=$PWD/ctests/tools/mpi
time_limit 200

setup_file() {
    needs mpicc.openmpi mpicc.mpich jq
    build mpicc.openmpi calls.c calls.openmpi
    build mpicc.mpich calls.c calls.mpich
}

setup() { cd "$work"; }

# count openmpi|mpich COMMAND...: on two ranks, into the folder `run`.
count() {
    local launch=(on_ranks 2)
    [[ $1 == openmpi ]] || launch=(timeout 100 mpirun.mpich -launcher fork -np 2)
    rm -rf run
    "${launch[@]}" "$papi" stat -q -o run -- "${@:2}" >output
}

# functions RANK: a line for each, with its calls and bytes.
functions() { jq -r '.mpi[] | "\(.name) \(.calls) \(.bytes)"' "run/rank_00000$1.json"; }

# seconds RANK REGION COLUMN
seconds() { awk -v ns="$(total "$2" "$3" run --rank "$1")" 'BEGIN { if (ns != "") print ns / 1e9 }'; }

has_the_calls() {
    local both=$'MPI_Allreduce 5 80\nMPI_Alltoallv 1 16\nMPI_Bcast 1 0\nMPI_Finalize 1 0\nMPI_Gather 1 8\nMPI_Init 1 0'
    diff <(functions 0) - <<<$'MPI_Allgatherv 1 4\n'"$both"$'\nMPI_Sendrecv 1 80'
    diff <(functions 1) - <<<$'MPI_Allgatherv 1 12\n'"$both"$'\nMPI_Recv 1 80\nMPI_Send 2 24'
}

@test "one_build_counts_open_mpi_and_mpich" {
    finds_nothing -i 'NEEDED.*mpi' <(readelf -d "$TEST_PREFIX/lib/papi/libpapi-mpi.so")
    for mpi in openmpi mpich; do
        count $mpi "$scratch/calls.$mpi"
        has_the_calls
        is "$(seconds 0 exchange 'MPI time')" 0.3 200
        is "$(seconds 0 '(whole command)' 'MPI time')" 0.3 200
        is "$(seconds 1 work 'MPI time')" 0
        is "$(seconds 1 work 'time outside MPI')" 0.3 200
        "$papi" report run | head -n 4 | grep -E 'Load balance .* communication efficiency'
    done
}

@test "every_binding_of_fortran_counts_once" {
    needs mpifort.openmpi mpifort.mpich
    for mpi in openmpi mpich; do
        for binding in -UBINDING -DBINDING=mpi -DBINDING=mpi_f08; do
            "mpifort.$mpi" "$binding" "$sources/reduce.F90" -o reduce
            count $mpi ./reduce
            diff <(functions 1) - <<<$'MPI_Allreduce 5 80\nMPI_Finalize 1 0\nMPI_Init 1 0'
        done
    done
}

@test "mpi4py_counts" {
    /usr/bin/python3 -c 'import mpi4py' || missing python3-mpi4py
    count openmpi /usr/bin/python3 -c 'from mpi4py import MPI; MPI.COMM_WORLD.Bcast(bytearray(100))'
    functions 1 | grep -x 'MPI_Bcast 1 100'
}

@test "each_library_keeps_the_mpi_that_it_was_loaded_with" {
    cc -Wall -Wextra -Werror "$sources/loads.c" -o loads -ldl
    cc -Wall -Wextra -Werror -shared -fPIC "$sources/stubs.c" -o stubs.so
    build mpicc.mpich calls.c calls.so -shared -fPIC
    count mpich ./loads ./stubs.so "$scratch/calls.so" ./stubs.so
    functions 1 | grep -x 'MPI_Allreduce 5 80'
}

@test "another_tool_gets_its_calls" {
    build mpicc.mpich tool.c by-name.so -shared -fPIC
    build mpicc.mpich tool.c by-loader.so -shared -fPIC -DNEXT
    build mpicc.mpich calls.c with-tool "$sources/tool.c"
    for case in "by-name.so calls.mpich" "by-loader.so calls.mpich" "none with-tool"; do
        read -r tool program <<<"$case"
        [[ $tool == none ]] && tool= || tool=$scratch/$tool
        LD_PRELOAD=$tool count mpich "$scratch/$program"
        is "$(grep -o 'the tool saw' output | wc -l)" 10
        has_the_calls
    done
}

@test "a_call_that_never_ends_counts" {
    mpirun.mpich -launcher fork -np 1 "$papi" stat -q -o run -- "$scratch/calls.mpich" hang >output 2>&1 || true
    is "$(seconds 0 '(whole command)' 'MPI time')" 0.9 200
}

@test "a_program_without_mpi_has_no_such_columns" {
    count mpich true
    finds_nothing MPI run/rank_000000.json
    "$papi" stat -q -- printenv LD_PRELOAD | finds_nothing libpapi-mpi
}

@test "a_launcher_behind_a_script_or_a_wrapper_counts" {
    local launch=(mpirun.mpich -launcher fork -np 2 "$scratch/calls.mpich")
    printf '#!/bin/sh\n%s\n' "${launch[*]}" >job
    chmod +x job
    for command in ./job 'bash job' "timeout 100 ${launch[*]}"; do
        # shellcheck disable=SC2086 # Several words.
        "$papi" stat -- $command 2>table
        grep -E '^ +MPI_Allreduce +10 +160 ' table
    done
}

@test "around_the_launcher_the_ranks_are_summed" {
    "$papi" stat --json all.json -- mpirun.mpich -launcher fork -np 2 "$scratch/calls.mpich" 2>table
    grep -E '^ +MPI_Allreduce +10 +160 ' table
    grep 'MPI time is the mean of 2 ranks' table
}

@test "intervals_add_up_to_the_time_in_mpi" {
    timeout 100 mpirun.mpich -launcher fork -np 2 "$papi" stat -q -I 50 -o run -- "$scratch/calls.mpich"
    is "$(jq '(.events | length - 2) as $n | ([.intervals[].values[$n]] | add) / .runs[0].values[$n]' run/rank_000000.json)" 0.5 1.01
}
