# Jobs under a real Slurm. It has no authentication, so it runs on the loopback of a network namespace of its own.
# shellcheck disable=SC2016 # The jobs' shells expand these.
source ctests/harness/suite.sh
source ctests/tools/runs/common.sh

ending=$scratch/ending
export SLURM_CONF=$scratch/slurm.conf
time_limit 300

# slurm COMMAND...: in that namespace.
slurm() { nsenter --net --uts --target "$(<"$scratch/holder")" "$@"; }
is_up() { [[ $(slurm sinfo --noheader --format %t) == idle ]]; }
is_quiet() { [[ -z $(slurm squeue --noheader) ]]; }

setup_file() {
    needs_perf_events
    PATH=$PATH:/usr/sbin
    needs slurmctld slurmd sbatch ip nsenter
    ((UID == 0)) || skip "needs root"
    unshare --net --uts true || skip "needs the right to make a network namespace"
    build cc ending.c ending
    cd "$scratch"
    cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=2
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
END
    mkdir state spool
    # The C library resolves no name while 127.0.0.1 is the only address.
    unshare --net --uts sh -c 'hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
        readlink /proc/self/ns/net >namespace && echo $$ >holder && exec sleep 3600' </dev/null &>holder.log 3>&- 4>&- &
    await test -s holder
    slurm setsid slurmctld -D </dev/null &>slurmctld.log 3>&- 4>&- &
    slurm setsid slurmd -D -N node </dev/null &>slurmd.log 3>&- 4>&- &
    (await is_up) || fail "$(tail slurmctld.log slurmd.log)"
    cd -
}

teardown_file() {
    local link
    for link in /proc/[0-9]*/ns/net; do
        if [[ -s $scratch/namespace && $(readlink "$link") == "$(<"$scratch/namespace")" ]]; then
            kill -KILL "${link//[^0-9]/}" || true
        fi
    done
    rm -rf "$scratch"
}

setup() { cd "$work"; }

@test "four_ranks_and_then_two" {
    for ranks in 4 2; do
        slurm srun -n $ranks "$ending" return
        has_work $ranks papi_hl_output
        slurm srun -n $ranks "$papi" stat -o counts "$ending" return
        has_work $ranks counts
        PAPI_OUTPUT_DIRECTORY=elsewhere slurm srun -n $ranks "$papi" record -o profiles "$ending" return
        "$papi" report profiles | grep "$ranks ranks"
    done
    has_work 4 papi_hl_output-*
    has_work 4 counts/rank_000003.json
}

@test "a_job_array" {
    slurm sbatch --wait --array 1-4 --wrap "$papi stat -o counts $ending return; $ending return"
    for pattern in 'counts/*' 'papi_hl_output*/*'; do
        mapfile -t files < <(compgen -G "$pattern")
        is ${#files[@]} 4
        for file in "${files[@]}"; do has_work 1 "$file"; done
    done
    has_work 1 counts
    grep 'newest of 4 different runs' shown
}

@test "two_steps_of_one_job" {
    slurm sbatch --wait -n 4 --wrap "for ranks in 4 3; do
        srun -n \$ranks $ending return; srun -n \$ranks $papi stat -o counts $ending return; done"
    has_work 3 papi_hl_output
    has_work 4 papi_hl_output-*
    has_work 3 counts
    has_work 4 counts/rank_000003.json
}

@test "mpich_inside_a_job" {
    needs mpicc.mpich mpirun.mpich
    build mpicc.mpich ending.c mpich -DWITH_MPI
    slurm sbatch --wait -n 4 --wrap "mpirun.mpich -np 4 $papi stat -o counts $scratch/mpich return
        srun --mpi=pmi2 -n 3 $scratch/mpich return"
    has_work 4 counts
    has_work 3 papi_hl_output
}

@test "a_cancelled_job" {
    job=$(slurm sbatch --parsable -n 8 --wrap "srun --exact -n 4 $ending wait &
        srun --exact -n 4 $papi stat -o counts $ending wait; wait")
    await are_ready 8
    slurm scancel "$job"
    await is_quiet
    has_work 4 papi_hl_output
    has_work 4 counts
}
