# shellcheck shell=bash disable=SC2034
# Where the tests and benchmarks find the real PAPI, and keep what they download.

cache=${RPAPI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rpapi}

# PAPI 7.0, from Debian's libpapi-dev, papi-tools and papi-examples.
debian_libdir=/usr/lib/$(uname -m)-linux-gnu
debian_papi=$debian_libdir/libpapi.so.7.0
debian_examples=/usr/share/doc/papi-examples/examples

# PAPI 7.2, from conda-forge.
papi_72=${PAPI_72_PREFIX:-$cache/papi-7.2}

# PAPI 7.0 with further components; ctests/components/bridge/setup builds it.
site_papi=$cache/site-papi/libpapi.so

# Bats and GNU parallel, from conda-forge; harness/install-bats fetches them.
bats_prefix=$cache/bats

# Node.js from conda-forge, with npm's Playwright and TypeScript.
node=$cache/node

# NVIDIA's headers and CUPTI, from its wheels.
nvidia_wheels=$cache/nvidia-13.0
cuda_13=$nvidia_wheels/nvidia/cu13

# AMD's ROCm SMI library, from conda-forge.
rocm_smi=$cache/rocm-smi

# LAMMPS from conda-forge, as docs/guide.md installs it. Debian 12's lacks the OPENMP package.
lammps=$cache/lammps

# NVTX's headers and its Python package: PyPI's nvidia-nvtx and nvtx, installed with pip's --target.
nvtx=$cache/nvtx

# ITT's header and static library, from conda-forge.
itt=$cache/ittapi

# A folder for each CPython from conda-forge. Debian 12 has 3.11.
pythons=$cache/python
python_versions=(3.10 3.12 3.13 3.14 3.14t)

# For the Python package's tests: pytest and pandas, in a folder for each of these Pythons; ctests/harness/install-pytest fetches them.
pytest=$cache/pytest
wheel_pythons=(3.10 3.13)

# Debian's lmod, and its environment-modules, which conflicts with that and so is only unpacked.
lmod=/usr/share/lmod/lmod/libexec/lmod
modulecmd=$cache/environment-modules/usr/lib/modulecmd.tcl

# PyPI's python_papi without its copy of PAPI, and a Python that has cffi; ctests/compatibility/clients/setup fetches them.
python_papi=$cache/python_papi-6.0.0.2

# libpfm_for BINDIR: prints what to preload so that the PAPI with these utilities counts here, which it
# does only if its libpfm knows the CPU. That is nothing, or conda-forge's newer libpfm. Fails if neither helps.
libpfm_for() {
    local libpfm
    for libpfm in '' "$papi_72/lib/libpfm.so.4"; do
        if [[ $(LD_PRELOAD=$libpfm "$1/papi_component_avail" 2>&1) == *Active*"perf_event "* ]]; then
            echo "$libpfm"
            return
        fi
    done
    return 1
}
