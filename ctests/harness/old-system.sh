# shellcheck shell=bash disable=SC2034
# A system like RHEL 8 on x86-64, from conda-forge: its glibc 2.28, with a compiler, a libgcc_s and binutils of
# that time, and a shell. Source harness/suite.sh first.

old_toolchain=${cache:?}/old-system/toolchain
old_shell=$cache/old-system/shell
# It runs here, and builds for the old system. conda-forge's GCC 8 does not work with binutils that old.
old_cc=$old_toolchain/bin/x86_64-conda-linux-gnu-gcc
old_root=${scratch:?}/old-root

# Fetches what is not in the cache yet, and lays out the root folder.
set_up_old_system() {
    local create=(micromamba create --yes --quiet --channel conda-forge --prefix)
    local sysroot=$old_toolchain/x86_64-conda-linux-gnu/sysroot
    [[ -x $old_cc ]] ||
        "${create[@]}" "$old_toolchain" sysroot_linux-64=2.28 {gcc_impl_linux-64,libgcc-ng}=7.5 binutils_impl_linux-64=2.31.1
    [[ -x $old_shell/bin/bash ]] || CONDA_OVERRIDE_GLIBC=2.28 "${create[@]}" "$old_shell" bash coreutils gawk grep sed

    mkdir -p "$old_root"/{usr/local/bin,tmp}
    cp -a "$sysroot/lib64" "$old_root"
    cp --remove-destination "$old_toolchain/lib/libgcc_s.so.1" "$old_root/lib64"
    cp "$sysroot"/usr/bin/{getconf,ldd} "$old_root/usr/local/bin"
    ln -s "$old_shell/bin" "$old_root/usr/bin"
    ln -s usr/bin "$old_root/bin"
    [[ $(cd "$scratch" && on_old_system getconf GNU_LIBC_VERSION) == "glibc 2.28" ]]
}

# on_old_system COMMAND...: in the same folder, which must lie in $scratch or $work. It sees no other file of this machine.
on_old_system() {
    # shellcheck disable=SC2016
    in_mount_namespace sh -ec '
        for folder in "$1" "$2" "$3" /dev /proc /sys; do
            mkdir -p "$0$folder"
            mount --rbind "$folder" "$0$folder"
        done
        shift 3
        exec unshare --root="$0" --wd="$PWD" /usr/bin/env PATH=/usr/local/bin:/usr/bin LC_ALL=C TMPDIR=/tmp "$@"
    ' "$old_root" "$scratch" "${work:?}" "$old_shell" "$@"
}

in_mount_namespace() {
    local as_root=()
    ((EUID == 0)) || as_root=(--map-root-user)
    unshare "${as_root[@]}" --mount "$@"
}
