# AMD's GPUs, a Cray's counters and lm-sensors' names on a made-up sysfs, beside the vendors' libraries.
# shellcheck disable=SC2016 # Scripts for other shells.
source ctests/harness/suite.sh
source ctests/tools/runs/common.sh

sources=$PWD/ctests/components/sensors
advance="python3 $sources/sysfs.py sys after"

setup_file() {
    needs python3
    unshare --mount true || skip "needs the right to make a mount namespace"
    build cc ours.c ours
}

setup() {
    cd "$work"
    python3 "$sources/sysfs.py" sys before
}

# made_up COMMAND...: with the folder `sys` as /sys, but the real CPUs. AMD's library leaves files in /dev/shm.
made_up() {
    mkdir -p sys/{bus,devices}
    unshare --mount sh -ec 'mount --rbind /sys/bus sys/bus; mount --rbind /sys/devices sys/devices
        mount --rbind sys /sys; mount -t tmpfs none /dev/shm; exec "$@"' sh "$@"
}

# agrees_with_amd COMPONENT EVENTS
agrees_with_amd() {
    needs "$rocm_smi/lib/librocm_smi64.so"
    once build cc rocm_smi.c rocm_smi -isystem "$rocm_smi/include" -L"$rocm_smi/lib" "-Wl,-rpath,$rocm_smi/lib" -lrocm_smi64 -lm
    made_up "$scratch/ours" "$1" "$advance" | sort >ours
    made_up "$scratch/rocm_smi" "$1" | sort >theirs
    diff ours theirs
    is "$(wc -l <ours)" "$2"
}

@test "amd_smi_agrees_with_amds_library" { agrees_with_amd amd_smi 180; }
@test "rocm_smi_agrees_with_amds_library" { agrees_with_amd rocm_smi 177; }

@test "lmsensors_agrees_with_libsensors" {
    needs /usr/include/sensors/sensors.h
    build cc libsensors.c libsensors -lsensors -lm
    # libsensors insists that /sys itself is the real one, and has no place for the bounds of a power limit.
    rm sys/class/hwmon/*/power1_cap_m??
    with_classes() { unshare --mount sh -ec 'mount --bind sys/class /sys/class; exec "$@"' sh "$@"; }
    with_classes "$scratch/ours" lmsensors true | sort >ours
    with_classes "$scratch/libsensors" | sort >theirs
    diff ours theirs
    grep -Fx 'coretemp-isa-0001.Core_0.temp2_input 47000' ours
}

@test "crays_counts_are_their_growth" {
    made_up "$scratch/ours" cray_pm "$advance" | diff - <(printf 'PM_ENERGY:CPU 200\nPM_ENERGY:NODE 640\n')
    python3 "$sources/sysfs.py" sys before
    made_up "$scratch/ours" cray_cassini "$advance" | diff - <(echo HNI_TX_OK_64 201)
}

@test "the_groups_sum_the_gpus_and_show_the_node" {
    joules=$(made_up "$scratch/ours" amd_smi "$advance" | awk '/^energy/ { sum += $2 } END { printf "%f", sum / 1e6 }')
    for group in gpu energy; do
        python3 "$sources/sysfs.py" sys before
        made_up "$papi" stat -q -g $group -o $group/ -- sh -c "$advance"
    done
    is "$(total '(whole command)' 'GPU energy' gpu)" "0.9999 * $joules" "1.0001 * $joules"
    is "$(total '(whole command)' 'AMD GPU energy' energy)" "0.9999 * $joules" "1.0001 * $joules"
    is "$(total '(whole command)' 'node energy' energy)" 640
}

@test "a_nodes_energy_counts_once_for_all_its_ranks" {
    needs mpirun.openmpi
    # Each rank is counting before the energy grows, and until it has.
    rank='touch ready.$PMIX_RANK; until [ $(ls ready.* | wc -l) = 3 ]; do sleep 0.05; done
        [ $PMIX_RANK != 0 ] || { '$advance'; touch grown; }; until [ -e grown ]; do sleep 0.05; done; sleep 1'
    made_up bash -c "$(declare -f on_ranks)"'; on_ranks "$@"' bash 3 "$papi" stat -q -g energy -o run -- sh -c "$rank"
    is "$(total '(whole command)' cray_pm:::PM_ENERGY:NODE run --rank 2)" 640
    # The report adds an estimate for the moments in which the ranks do not overlap. Their sum would be 1920.
    is "$(total '(whole command)' cray_pm:::PM_ENERGY:NODE run)" 640 900
    is "$(total '(whole command)' 'node energy' run)" 640 900
}

@test "sysdetect_describes_amds_gpus" {
    made_up "$TEST_PREFIX/bin/papi_hardware_avail" | tr -s ' ' >shown
    for line in 'AMD/ATI (8)' 'Name : gfx90a' 'UID : 43976' 'Compute unit count : 110' 'Max waves per compute unit : 32'; do
        grep -m 1 -Fx "$line" shown
    done
    # PAPI's utility asks through the C interface.
    needs "$papi_72/bin/papi_hardware_avail"
    ln -s "$TEST_PREFIX/lib/libpapi.so.7.2" .
    made_up env LD_PRELOAD="$work/libpapi.so.7.2" "$papi_72/bin/papi_hardware_avail" | tr -s ' ' >theirs
    diff <(grep -v ^UID shown) <(grep -v ^UID theirs)
}

@test "an_absent_component_has_no_index_but_a_reason" {
    names() { made_up "$TEST_PREFIX/bin/papi_component_avail" | awk '/^Active/ { exit } /^Name:/ && $2 != "topdown" { print $2 }'; }
    names >with
    rm -r sys/{class/*,cray,module}
    names >without
    diff with <(cat without && printf '%s\n' amd_smi rocm_smi cray_pm cray_cassini lmsensors)
    for pair in 'amd_smi:::energy_consumed:device=0 amdgpu' 'rocm_smi:::* amdgpu' 'cray_pm:::PM_ENERGY:NODE compute node'; do
        made_up "$papi" stat -e "${pair%% *}" true &>shown || true
        grep -F "${pair#* }" shown
    done
}
