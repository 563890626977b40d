# shellcheck shell=bash disable=SC2034
# The emulated x86-64 guest's files and CPUs. Source harness/references.sh first.

x86_guest=${cache:?}/guest-x86
x86_pmu_sources=$(dirname "${BASH_SOURCE[0]}")/x86-pmu

# Each CPU's kind of PMU, family and model.
declare -A x86_cpus=([zen3]=amd-25-1 [zen4]=amd-25-17 [icx]=intel-6-106 [spr]=intel-6-143 [adl]=hybrid-6-151)

# The versions of Debian's cloud kernel that each name may stand for. Up to 6.1.0-48, an inherited event
# that is off its counter when its task exits loses enabled time, as in most kernels before 2025.
declare -A x86_kernels=([current]='6\.1\.0-[0-9]+' [old]='6\.1\.0-([0-3]?[0-9]|4[0-8])' [new]='6\.12\.[0-9]+\+deb12')

# build_x86_pmu FILE: builds QEMU's plug-in.
build_x86_pmu() {
    cc -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden "$x86_pmu_sources"/*.c -o "$1"
}
