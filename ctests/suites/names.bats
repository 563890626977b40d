# Profiles name Python's functions, a JIT's code, and libraries that are gone.
source ctests/harness/suite.sh

sources=$PWD/ctests/tools/names
papi=$TEST_PREFIX/bin/papi
compile=(cc -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror)
export OPENBLAS_NUM_THREADS=1
time_limit 200

setup_file() { needs_perf_events; }
setup() { cd "$work"; }

# record ARGUMENT...: its output is in the file "output", its notes in "notes", and the call paths in "folded".
record() {
    local status=0
    "$papi" record -q -o profile.json "$@" >output 2>notes || status=$?
    fold
    return $status
}
record_faults() { record -e minor-faults@1 "$@"; }
fold() { "$papi" report profile.json --folded "$@" >folded 2>>notes; }

sum() { PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { sum += $NF } END { printf "%.0f\n", sum }' folded; }

# has FAULTS PATTERN: the paths that match have so many, and a few from the first use of code and data.
has() {
    local found
    found=$(sum "$2")
    ((found >= $1 && found < $1 + 100)) || fail "$2 has $found faults, not $1"
}

# is_share PART WHOLE PERCENT POINTS: of the paths that match the pattern WHOLE, those that match PART have that share.
is_share() {
    local found=$((1000 * $(sum "$1") / $(sum "$2")))
    echo "$1: $found per mille"
    ((found >= 10 * ($3 - $4) && found <= 10 * ($3 + $4))) || fail "$1 should have $3%"
}

# splits_1_2_7 BEFORE AFTER: the patterns around the names of the three functions.
splits_1_2_7() {
    local all="$1(one|two|seven)$2"
    is_share "$1one$2" "$all" 10 3
    is_share "$1two$2" "$all" 20 3
    is_share "$1seven$2" "$all" 70 3
}

line_of() { grep -n "# $1\$" "$sources/faults.py" | cut -d : -f 1; }
python_of() { if [[ $1 == debian ]]; then echo /usr/bin/python3; else echo "$pythons/$1/bin/python3"; fi; }
build_the_callback() { clang-14 "${compile[@]:1}" -fopenmp -shared -fPIC "$sources/callback.c" -o "$scratch/libcallback.so"; }

python_has_functions_and_lines() {
    local python start=fork
    python=$(python_of "${1##*/}")
    needs "$python" clang-14
    once build_the_callback
    cp "$scratch/libcallback.so" .
    [[ $1 != *3.1[24] ]] || start=spawn
    record_faults -- "$python" "$sources/faults.py" $start
    has 3000 '^(main;)?<module>;main;(Grid\.)?refine;touch[; ]'
    has 3000 '<module>;main;.*;call_back;.*;called_back;touch[; ]'
    has 4000 '<module>;main;generate;touch[; ]'
    has 5000 '<module>;main;größe_测;touch[; ]'
    has 6000 "<module>;main;$(printf 'recurse;%.0s' {0..300})touch[; ]"
    has 7000 '^(Thread\.)?_bootstrap;.*run;in_thread;touch[; ]'
    has 8000 'run;in_worker;touch[; ]'
    finds_nothing -E '<module>.*_PyEval' folded
    fold --lines
    has 1000 "refine at faults.py:$(line_of 'the first call');touch at faults.py:$(line_of 'the touch')[; ]"
    has 2000 "refine at faults.py:$(line_of 'the second call');touch at faults.py:$(line_of 'the touch')[; ]"
    has 2000 "in_team at faults.py:$(line_of 'the first team');.*;touch_pages at work.h"
    has 4000 "in_team at faults.py:$(line_of 'the second team');.*;touch_pages at work.h"
}
add_tests python_has_functions_and_lines printf 'python/%s\n' debian "${python_versions[@]}"

python_is_read_when_attached() {
    local python
    python=$(python_of "${1##*/}")
    needs "$python"
    coproc { exec "$python" "$sources/waits.py" 100; }
    local pid=$COPROC_PID
    read -r _ <&"${COPROC[0]}"
    record -p "$pid" --duration 1.5 || true
    kill "$pid"
    is_share 'run;squeeze;.*deflate' deflate 100 2
    is_share 'run;squeeze;.*deflate' squeeze 90 10
    is_share 'run;count;.*<genexpr>' 'run;count' 55 45
}
add_tests python_is_read_when_attached printf 'attached/%s\n' debian "${python_versions[@]}"

@test "python_shows_where_it_waits" {
    record -e real-time -- /usr/bin/python3 "$sources/waits.py" 1
    (($(sum '^<module>;.*nanosleep.*<sleeping>') > 700000000))
    grep -E 'Thread.run;count;.*nanosleep.*<sleeping>' folded
}

@test "python_under_mpi_shows_who_calls_it" {
    needs mpirun.openmpi /usr/lib/python3/dist-packages/mpi4py
    cat >job.py <<'END'
import time
from mpi4py import MPI
def exchange(): MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank: time.sleep(0.5)
exchange()
END
    record -e real-time -- mpirun.openmpi --allow-run-as-root --oversubscribe -np 2 /usr/bin/python3 job.py
    (($(sum '<module>;exchange;.*MPI_Barrier') > 250000000))
}

@test "wild_pointers_in_python_do_no_harm" {
    record -e task-clock@200us -- /usr/bin/python3 "$sources/wild.py"
    grep -x unharmed output
    (($(sum '^<module>') > 500000000))
}

@test "an_unknown_python_has_native_frames_and_a_note" {
    echo 'void PyEval_EvalCode(void) { for (volatile long i = 0; i < 100000000; i++) {} }
        int Py_Version = 0x036300f0; char _PyRuntime[4096] = "xdebugpy";
        int main(void) { PyEval_EvalCode(); }' | cc -x c - -rdynamic -o python3.99
    record -- ./python3.99
    grep 'python3.99 is not CPython 3.10 to 3.14' notes
    grep '^main;PyEval_EvalCode ' folded
}

@test "numpy_splits_1_2_7" {
    needs /usr/lib/python3/dist-packages/numpy
    record -- /usr/bin/python3 "$sources/split.py"
    splits_1_2_7 '<module>;run;' '[; ]'
    is_share ';seven;spend;.*<lambda>;.*dgemm' ';seven[; ]' 90 10
}

@test "numba_needs_no_map" {
    needs /usr/lib/python3/dist-packages/numba
    cat >compiled.py <<'END'
import numba, time
@numba.njit
def mix(count):
    total = 0
    for i in range(count): total = (3 * total + i) % 1009
    return total
def run():
    end = time.thread_time() + 0.5
    while time.thread_time() < end: mix(1000000)
mix(1)
run()
END
    record -- /usr/bin/python3 compiled.py
    is_share '^<module>;run;.*__main__::mix' '^<module>;run' 95 5
}

# The map outlasts its process.
record_a_jit() {
    local status=0
    record "$@" || status=$?
    jq '.tasks[].pid' profile.json | sed 's,.*,/tmp/perf-&.map,' | xargs rm -f
    return $status
}

@test "node_splits_1_2_7" {
    needs node jq
    record_a_jit -- node --perf-basic-prof --interpreted-frames-native-stack --no-turbo-inlining "$sources/split.js"
    splits_1_2_7 'node::Start.*;spend [^;]*;(.*;)?' ' [^;]*split.js'
    record -- node "$sources/split.js"
    grep -F -- --perf-basic-prof notes
}

@test "java_splits_1_2_7" {
    needs javac jq
    javac -Xlint -Werror -d . "$sources/Split.java"
    record_a_jit -- java -XX:+{UnlockDiagnosticVMOptions,DumpPerfMapAtExit,PreserveFramePointer} -XX:-Inline Split
    splits_1_2_7 'JavaMain;.*Split\.' '\('
}

# jit_has_names KIND
jit_has_names() {
    needs jq
    "${compile[@]}" "$sources/jit.c" -o jit
    record_a_jit -e minor-faults@1 -- ./jit "$1"
    has 1000 '^main;jit::outer;inner kernel '
}
@test "a_perf_map_names_code" { jit_has_names map; }

@test "a_jitdump_names_code_from_outside" {
    "${compile[@]}" "$sources/jit.c" -o jit
    record -e minor-faults@100 --outside -- ./jit dump
    grep '^main;jit::outer;inner kernel[; ]' folded
}

@test "a_jitdump_names_code_and_lines_also_after_a_kill" {
    jit_has_names dump
    record_faults -- ./jit dump kill || (($? == 137))
    fold --lines
    has 1000 ';jit::outer at kernel.jit:2;inner kernel at kernel.jit:3 '
}

@test "code_without_a_name_has_callers_and_a_note" {
    "${compile[@]}" "$sources/jit.c" -o jit
    record_faults -- ./jit none
    has 1000 '^main;<unnamed JIT code> '
    grep -F /tmp/perf-PID.map notes
}

@test "another_users_map_and_an_old_one_are_not_read" {
    ((UID == 0)) || skip "only root can give a file away"
    "${compile[@]}" "$sources/jit.c" -o jit
    for change in 'touch -d yesterday' 'chown nobody'; do
        record_faults -- sh -c "./jit map | tee path | xargs $change"
        rm "$(<path)"
        has 1000 '^main;<unnamed JIT code> '
    done
    grep 'belongs to another user' notes
}

# keeps_names HOW
keeps_names() {
    "${compile[@]}" "$sources/fleeting.c" -o fleeting -ldl
    "${compile[@]}" "$sources/fleeting.c" -DPART -fno-omit-frame-pointer -shared -fPIC -o part.so
    record_faults -- ./fleeting "${1##*/}"
    has 1000 '^main;work;hidden[; ]'
}
add_tests keeps_names printf 'library/%s\n' unlink close memfd dlmopen
