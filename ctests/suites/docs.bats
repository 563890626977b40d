# The `sh` blocks of the README and the manual. A page's commands run in order, in a folder that has
# the programs and files that they name, and each must succeed.
source ctests/harness/suite.sh

checkout=$PWD
mapfile -t not_run < <(grep -v '^#\|^$' ctests/release/docs/not-run.txt)

# block PAGE LANGUAGE: the lines of all such blocks.
block() { awk -v fence="\`\`\`$2" '/^```/ { inside = !open && $0 == fence; open = !open; next } inside' "$checkout/$1"; }

# commands PAGE: those to run, each on one line.
commands() {
    local line pattern
    block "$1" sh | sed -e ':join' -e '/\\$/ { N; s/\\\n//; b join }' | while read -r line; do
        for pattern in "${not_run[@]}"; do
            # shellcheck disable=SC2053 # It is a pattern.
            [[ $line != $pattern ]] || continue 2
        done
        printf '%s\n' "$line"
    done
}

# What a page takes for granted, beyond ./app and ./program.
before_global-arrays() {
    cp "$checkout/ctests/release/docs/arrays.c" app.c
    eval "$(commands docs/global-arrays.md | grep ^mpicc) -o app"
}
before_guide() {
    ln -s "$lammps" lammps
    block docs/guide.md lammps | tee in.slab | diff examples/guide/in.slab -
}
before_markers() { block docs/markers.md c | sed '/^}/q' >marked.c; }
before_languages() { echo "sum(range(10**7))" >solve.py; }
before_python() { before_languages; }
before_cuda() { papi record -- ./app; }
before_presets() { block docs/presets.md '' | grep -E '^(#|$|CPU,|EVENT,|PRESET,)' >events.csv; }
before_report() { papi stat -o new-run --json stat.json -- ./app; }

runs_the_commands_of() {
    cd "$work"
    ln -s "$checkout/examples" .
    ln -s "$TEST_PREFIX" rpapi
    cp "$scratch/app" app
    cp "$scratch/app" program
    export HOME=$work PREFIX=$TEST_PREFIX PATH=$TEST_PREFIX/bin:$PATH
    export LD_LIBRARY_PATH=$TEST_PREFIX/lib PKG_CONFIG_PATH=$TEST_PREFIX/lib/pkgconfig
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
    local before
    before=before_$(basename "$1" .md)
    if declare -F "$before"; then "$before"; fi

    # The installation is there already, so make only has to know the target.
    # shellcheck disable=SC2317 # The page calls it.
    make() { command make -C "$checkout" --dry-run MAKE=: "$@" >/dev/null; }
    commands "$1" | while read -r line; do printf '{ %s\n} || exit\n' "$line"; done >commands.sh
    export checkout
    export -f make
    timeout 600 bash -xo pipefail commands.sh
}

@test "links_lead_somewhere" {
    local page link
    for page in README.md docs/*.md; do
        grep -oE '\]\([^)#]+' "$page" | cut -c3- | grep -v :// | while read -r link; do
            [[ -e $(dirname "$page")/$link ]] || echo "$page: $link"
        done || true
    done | diff /dev/null -
}

build_the_app() {
    cc -g -Wall -Wextra -Werror ctests/release/consumers/imbalance.c -o "$scratch/app" -I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" -lpapi
}

pages() {
    local page
    for page in README.md docs/*.md; do
        # The commands of these pages are the tests and the benchmarks themselves.
        [[ $page =~ /(performance|testing).md$ || -z $(commands "$page") ]] || basename "$page" .md
    done
}

page_works() {
    needs_perf_events
    case $1 in
    global-arrays) needs mpicc mpirun pkg-config "$debian_libdir/libga-openmpi.a" ;;
    guide) needs "$lammps/bin/lmp" ;;
    install) needs pkg-config ;;
    openmp) needs "$debian_libdir/libomp.so.5" ;;
    report) needs mpirun jq ;;
    record | runs | stat) needs mpirun ;;
    utilities) needs jq ;;
    esac
    once build_the_app
    if [[ $1 == README ]]; then runs_the_commands_of README.md; else runs_the_commands_of "docs/$1.md"; fi
}
add_tests page_works pages
