# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_papi_global_optspecs
    string join \n utilities h/help V/version
end

function __fish_papi_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_papi_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_papi_using_subcommand
    set -l cmd (__fish_papi_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c papi -n "__fish_papi_needs_command" -l utilities -d 'Print the names of PAPI\'s utilities, which \'papi NAME\' also runs'
complete -c papi -n "__fish_papi_needs_command" -s h -l help -d 'Print help'
complete -c papi -n "__fish_papi_needs_command" -s V -l version -d 'Print version'
complete -c papi -n "__fish_papi_needs_command" -f -a "stat" -d 'Count events while a command runs, including all its threads and child processes'
complete -c papi -n "__fish_papi_needs_command" -f -a "report" -d 'Merge the reports or profiles of many ranks and show them, or compare two runs'
complete -c papi -n "__fish_papi_needs_command" -f -a "record" -d 'Profile a command: sample its call stacks to find where time and events are spent'
complete -c papi -n "__fish_papi_needs_command" -f -a "list" -d 'Search the events that can be counted here, and the groups'
complete -c papi -n "__fish_papi_needs_command" -f -a "doctor" -d 'Say what works on this machine, what does not, and how to fix it'
complete -c papi -n "__fish_papi_using_subcommand stat" -s e -l event -l events -d 'Events to count, separated by commas; see \'papi list\'' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -s g -l group -d 'Groups of events and metrics: ipc, flops, flops_dp, flops_sp, cache, branch, memory, energy, os, gpu, topdown, or your own' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -s p -l pid -d 'Count these running processes, until they end or Ctrl-C is pressed; with a COMMAND, for as long as that runs' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -s r -l repeat -d 'Run the command N times, and show the mean and the standard deviation' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -s I -l interval -d 'Also print the counts every MS milliseconds' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -l threads -d 'Which threads a region counts' -r -f -a "own\t'Only the thread that began the region'
all\t'Every thread of the process; use this for a region around a parallel loop'"
complete -c papi -n "__fish_papi_using_subcommand stat" -l json -d 'Write the report as JSON too; - is standard output' -r -F
complete -c papi -n "__fish_papi_using_subcommand stat" -l csv -d 'Write the report as CSV too; - is standard output' -r -F
complete -c papi -n "__fish_papi_using_subcommand stat" -s o -l output -d 'Write a file for each rank of mpirun or srun into this folder, for \'papi report\'' -r -f -a "(__fish_complete_directories)"
complete -c papi -n "__fish_papi_using_subcommand stat" -l top -d 'Show this many regions or functions in each table [default: what fits on a screen]' -r
complete -c papi -n "__fish_papi_using_subcommand stat" -l no-regions -d 'Preload no library into the command; regions, MPI time, SDEs and CUDA events are then not measured'
complete -c papi -n "__fish_papi_using_subcommand stat" -s q -l quiet -d 'Print no table'
complete -c papi -n "__fish_papi_using_subcommand stat" -l all -d 'Show every table, with all its rows'
complete -c papi -n "__fish_papi_using_subcommand stat" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c papi -n "__fish_papi_using_subcommand report" -l rank -d 'Show only these ranks' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l fail-above -d 'With --diff, exit with status 3 if the value NAME has grown by more than PERCENT and by more than its noise; write NAME@REGION or NAME@FUNCTION to check one region or function' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l top -d 'Show this many regions or functions in each table [default: what fits on a screen]' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l json -d 'Write JSON, to standard output if no FILE follows; a profile written this way has its function names, and no longer needs the binaries' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l csv -d 'Write CSV, to standard output if no FILE follows' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l rows -d 'Write the rows of --csv as JSON arrays; this is private to `rpapi.load` in the Python package' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l html -d 'Write a self-contained HTML page with the regions or a flame graph, and a timeline; to standard output if no FILE follows' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l trace -d 'Write Chrome\'s trace JSON, for Perfetto: each thread\'s regions or sampled stacks, and the counters of `papi stat -I`' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -s m -l metric -d 'Add a metric, such as \'per call = page-faults / calls\'; for a profile, show only the metric NAME' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l view -d 'The tables to print [default: flat,top-down]' -r -f -a "flat\t'Functions, sorted by their self value'
top-down\t'The call tree'
bottom-up\t'Each function\'s self value, divided among its callers'"
complete -c papi -n "__fish_papi_using_subcommand report" -l threshold -d 'Hide functions with less than this share of the metric [default: 1, and hide what does not fit on a screen]' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l source -d 'List the source of a function, with each line\'s share' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l by -d 'Split the profile by thread, process, library or region, which becomes the root of each call path' -r -f -a "thread\t''
process\t''
library\t'The file of the innermost function'
region\t'The innermost open region of PAPI_hl_*'"
complete -c papi -n "__fish_papi_using_subcommand report" -l from -d 'Leave out the time before this, as in 30s or 500ms from the start' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l to -d 'Leave out the time after this' -r
complete -c papi -n "__fish_papi_using_subcommand report" -l debug-dir -d 'Also look here for debug files, and for copies of programs that have changed. It may be repeated' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l pprof -d 'Write a file for pprof' -r -F
complete -c papi -n "__fish_papi_using_subcommand report" -l diff -d 'Compare two runs: the first PATH with the second'
complete -c papi -n "__fish_papi_using_subcommand report" -l all -d 'Show every table, with all its rows'
complete -c papi -n "__fish_papi_using_subcommand report" -l exclusive -d 'In the text output, use exclusive values, which leave out nested regions'
complete -c papi -n "__fish_papi_using_subcommand report" -l lines -d 'Show each source line of a function separately'
complete -c papi -n "__fish_papi_using_subcommand report" -l mpi-insides -d 'Show the MPI library\'s internal functions below the program\'s MPI calls'
complete -c papi -n "__fish_papi_using_subcommand report" -l folded -d 'Print folded stacks of one metric, the input format of flame graph tools'
complete -c papi -n "__fish_papi_using_subcommand report" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c papi -n "__fish_papi_using_subcommand record" -s e -l event -l events -d 'Events to sample, each as EVENT or EVENT@PERIOD; real-time samples waiting threads too' -r
complete -c papi -n "__fish_papi_using_subcommand record" -s p -l pid -d 'Sample these running processes, until they end, papi is interrupted, or the command has ended' -r
complete -c papi -n "__fish_papi_using_subcommand record" -l delay -d 'Wait this long before sampling, as in 30s or 500ms' -r
complete -c papi -n "__fish_papi_using_subcommand record" -l duration -d 'Stop sampling after this long; the command keeps running' -r
complete -c papi -n "__fish_papi_using_subcommand record" -l ga-period -d 'Sample one in N of each thread\'s Global Arrays operations: 1 for all, or off [default: 293]' -r
complete -c papi -n "__fish_papi_using_subcommand record" -s o -l output -d 'The file or folder to write; a new name without a dot becomes a folder. Under mpirun or srun, each rank after the first adds its number to a file\'s name' -r -F
complete -c papi -n "__fish_papi_using_subcommand record" -l openmp-runtime -d 'The OpenMP runtime that the command runs on' -r -f -a "own\t'The one that the program was linked with'
llvm\t'LLVM\'s libomp, in place of gcc\'s libgomp, which has no OMPT'"
complete -c papi -n "__fish_papi_using_subcommand record" -l outside -d 'Sample from outside the process, as perf does, without preloading a library; shows kernel functions if permitted'
complete -c papi -n "__fish_papi_using_subcommand record" -s q -l quiet -d 'Print only warnings, and no summary'
complete -c papi -n "__fish_papi_using_subcommand record" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c papi -n "__fish_papi_using_subcommand list" -s g -l group -d 'Print the text of this group instead, to read it or to start your own from it' -r
complete -c papi -n "__fish_papi_using_subcommand list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c papi -n "__fish_papi_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
