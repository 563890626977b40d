# Input past a stated limit is refused in words that name the limit, and in little memory: files that
# are huge, endless, deeply nested, or that stand for far more than they hold.
source ctests/harness/suite.sh

papi=$TEST_PREFIX/bin/papi
# Address space, of which the programs and their libraries take about 50 MiB before they read anything.
cap_mib=256

# capped COMMAND...: the limit on CPU time only catches a run that has no end.
capped() { (ulimit -v $((cap_mib << 10)) -t 120 && exec "$@"); }

# gives STATUS TEXT COMMAND...: TEXT is part of the command's standard error.
gives() {
    local status=0
    capped "${@:3}" >"$work/out" 2>"$work/errors" || status=$?
    if ((status != $1)) || ! grep -qF -- "$2" "$work/errors"; then
        fail "expected status $1 and \"$2\", got $status and: $(head -c 600 "$work/errors")"
    fi
}

# repeated COUNT TEXT
repeated() { { yes -- "$2" || true; } | head -n "$1" | tr -d '\n'; }

# numbered COUNT FORMAT: FORMAT takes the numbers N and N - 1, for N from 0.
numbered() { awk -v count="$1" -v format="$2" 'BEGIN { for (n = 0; n < count; n++) printf format, n, n - 1 }'; }

nested() { echo "$(repeated "$1" '(')$2$(repeated "$1" ')')"; }

# The library goes on without what it refuses.
@test "definitions_are_bounded" {
    needs_perf_events
    cd "$work"
    cc -Wall -Wextra -Werror "$OLDPWD/ctests/release/consumers/count.c" -o count \
        -I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" "-Wl,-rpath,$TEST_PREFIX/lib" -lpapi
    warns() { PAPI_USER_EVENTS_FILE=${2:-file} gives 0 "$1" ./count; }
    warns 'at most 4 MiB' /dev/zero
    truncate -s 1G file
    warns 'at most 4 MiB'
    numbered 5000 'EVENT,E%d,NOT_DERIVED,cs,NOTE,%d\n' >file
    warns 'at most 4,096 definitions'
    echo "CPU$(repeated 1000000 ,a)" >file
    warns 'at most 4,096 names'
    numbered 200000 '%d %d\n' >file
    warns 'file:100: a line must begin'
    (($(wc -l <errors) == 100))
    echo "EVENT,$(repeated 128 E),NOT_DERIVED,cs" >file
    warns '1 to 127 bytes'
    echo "EVENT,E,NOT_DERIVED,$(repeated 1000000 e)" >file
    warns 'at most 1023 bytes'
    echo "EVENT,E,DERIVED_ADD$(repeated 1000000 ,cs)" >file
    warns 'at most 64 events'
    echo "EVENT,E,DERIVED_INFIX,$(nested 1000000 N0),cs" >file
    warns 'longer than 4096 bytes'
    echo "EVENT,E,DERIVED_INFIX,$(nested 2000 N0),cs" >file
    warns 'more than 32 deep'
    # Each is twice the one before it.
    { echo 'EVENT,E-1,NOT_DERIVED,cs' && numbered 64 'EVENT,E%d,DERIVED_INFIX,N0+N0,E%d\n'; } >file
    warns 'more than 512 operands'
}

@test "groups_and_names_are_bounded" {
    needs_perf_events
    cd "$work"
    refuses() { gives 125 "$1" "$papi" stat "${@:2}" -- true; }
    group() { printf 'version 1\nevent a = cs\nmetric m = %s\n' "$1" >group.txt; }
    refuses 'at most 65536 bytes' -g /dev/zero
    refuses 'at most 65536 bytes' -g <(yes '# more')
    group "$(nested 30000 a)"
    refuses 'longer than 4096 bytes' -g group.txt
    group "$(nested 1000 a)"
    refuses 'more than 32 deep' -g group.txt
    refuses 'at most 1023 bytes' -e "$(repeated 100000 e)"
}

# skips TEXT [FILE]: without FILE, of the standard input.
skips() {
    [[ -n ${2:-} ]] || cat >"$work/input"
    gives 1 "$1" "$papi" report "${2:-$work/input}"
}

high_level='{"papi_version":"7","event_definitions":{},"threads":{"0":{"regions":{'
stat='{"format":"papi-stat","version":1,"rank":0,"host":"","command":[],"started":0,"runs":[],"events":['
merged='{"format":"papi-report","version":1,"regions":['
profile='{"format":"papi-profile","version":1,"rank":0,"host":"","command":[],"started":0,
    "processes":1,"threads":1,"samples":1,"modules":[],"metrics":[{"name":"m","period":1}'

@test "huge_and_endless_reports_are_refused" {
    cd "$work"
    skips 'it is not from papi' /dev/zero
    sparse() { echo "$1" >file; truncate -s 5G file; }
    sparse "$stat]}"
    skips 'limit of 256 MiB' file
    sparse "$profile]}"
    skips 'limit of 256 MiB' file
    sparse "$merged]}"
    skips 'limit of 4096 MiB' file
    # So is one string of a high-level file.
    sparse "$high_level"'"0":{"name":"' && cap_mib=768 skips 'a value larger than the limit of 256 MiB' file
    # Up to its limit a pipe is held in memory, in a buffer that doubles.
    cap_mib=768 skips 'limit of 256 MiB' <(echo "$high_level" && cat /dev/zero)
}

@test "deep_and_wide_reports_are_refused" {
    { echo '{"a":' && repeated 1000000 '['; } | skips 'it is truncated'
    { echo "$high_level"'"0":{"real_time_nsec":' && repeated 100000 '{"region_value":'; } | skips 'recursion limit'
    { echo "$high_level" && numbered 5000 '"%d":{"name":"f","parent_region_id":"%d"},'; } | skips 'limit of 4096'
    { echo "$stat" && numbered 2000 '{"name":"%d %d","meaning":"count"},' && echo '{"name":"","meaning":"count"}]}'; } |
        skips 'limit of 1024 columns'
    # Each of these few bytes stands for a region's statistics.
    { echo "$merged"'{"name":"","values":[' && repeated 10000000 '{},'; } | skips 'limit of 1024 columns'
    { echo "$merged"'{"name":"","values":['"$(repeated 1023 '{},'){}]}" && repeated 10000 ',{"name":"","values":[]}'; } |
        skips 'limit of 8388608 values'
    { echo "$merged" && repeated 1100000 '{"name":"","values":[]},'; } | skips 'limit of 1048576 different regions'
}

# chain COUNT: the end of a profile in which one site calls itself.
chain() {
    echo '"nodes":[{"frame":{"site":0}}'
    numbered "$1" ',{"parent":%d,"frame":{"site":0},"was":%d}'
    echo ",{\"parent\":$1,\"frame\":{\"site\":0},\"values\":[1]}]}"
}

@test "profiles_are_bounded" {
    site() { echo "$profile],\"sites\":[{\"kind\":\"function\",\"name\":\"$1\"}],"; }
    { site f && chain 20000; } | skips 'limit of 16384'
    { echo "$profile" && numbered 64 ',{"name":"%d %d","period":1}' && echo '],"nodes":[]}'; } | skips 'limit of 64 metrics'
    # This is within the limits, and its one line is larger than the memory.
    { site "$(repeated 30000 f)" && chain 9998; } >"$work/input"
    (($(capped "$papi" report --folded "$work/input" | wc -c) == 10000 * 30001 + 2))
}
