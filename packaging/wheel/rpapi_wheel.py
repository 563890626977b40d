"""Packs an installation as a wheel. This is pip's build backend, and `make dist` runs it too:

usage: rpapi_wheel.py INSTALLATION PLATFORM FOLDER

The installation goes to libexec/rpapi in the environment. In its lib, our libraries would replace
a PAPI that conda or the system has there. The package uses ctypes, so one wheel serves every Python.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Iterator

SOURCES = Path(__file__).resolve().parents[2]
VERSION = re.findall(
    r'(?m)^version = "(.*)"', (SOURCES / "Cargo.toml").read_text("utf-8")
)[0]
NAME = f"rpapi-{VERSION}"
PREFIX = "libexec/rpapi"

METADATA = f"""\
Metadata-Version: 2.1
Name: rpapi
Version: {VERSION}
Summary: Performance counters and profiles for HPC programs: PAPI's libraries, the papi command and a Python API
License: BSD-3-Clause
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.10
Description-Content-Type: text/markdown

{(SOURCES / "README.md").read_text("utf-8")}"""


def launcher(papi: str) -> bytes:
    """A program that runs `papi`, a path relative to its own folder."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "launcher")
        compiler = ["packaging/target-cc", "-Os", "-s", "-Wall", "-Wextra"]
        source = ["packaging/wheel/launcher.c", f'-DPAPI="{papi}"']
        subprocess.run([*compiler, *source, "-o", program], cwd=SOURCES, check=True)
        return program.read_bytes()


def contents(installation: Path) -> Iterator[tuple[str, bytes, bool]]:
    """Each file's name in the wheel, its bytes, and whether it is executable."""
    from_scripts, from_bin = launcher(f"../{PREFIX}/bin/papi"), launcher("papi")
    for path in sorted(installation.rglob("*")):
        name = path.relative_to(installation).as_posix()
        # Links become copies. Nothing is linked against these aliases, which would add 15 MB.
        is_alias = path.is_symlink() and re.fullmatch(r"lib/lib\w+\.so\..*", name)
        if path.is_dir() or is_alias or "__pycache__" in path.parts:
            continue
        data, executable = path.read_bytes(), bool(path.stat().st_mode & 0o100)
        if name.startswith("lib/python/"):
            yield name[len("lib/python/") :], data, False
            continue
        if name.startswith("bin/"):
            script = data if path.suffix == ".py" else from_scripts
            yield f"{NAME}.data/scripts/{path.name}", script, True
            data = from_bin if path.is_symlink() else data
        elif name.startswith("share/man/"):
            # man looks beside each folder of PATH.
            yield f"{NAME}.data/data/{name}", data, False
        elif re.fullmatch(r"share/doc/rpapi/(LICENSE.*|THIRD-PARTY-NOTICES)", name):
            yield f"{NAME}.dist-info/licenses/{path.name}", data, False
        yield f"{NAME}.data/data/{PREFIX}/{name}", data, executable


def pack(installation: Path, system: str, folder: Path) -> str:
    """Writes the wheel into `folder`, and gives its name."""
    tag = f"py3-none-{system}"
    about = (
        f"Wheel-Version: 1.0\nGenerator: rpapi\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    # A zip file has no dates before 1980.
    seconds = max(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())), 315532800)
    record = []

    with tempfile.TemporaryDirectory() as work:
        path = Path(work, f"{NAME}-{tag}.whl")
        with zipfile.ZipFile(path, "w") as wheel:

            def add(name: str, data: bytes, executable: bool = False) -> None:
                entry = zipfile.ZipInfo(name, time.gmtime(seconds)[:6])
                entry.external_attr = (0o100755 if executable else 0o100644) << 16
                wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
                record.append(
                    f"{name},sha256={digest.decode().rstrip('=')},{len(data)}\n"
                )

            for file in contents(installation):
                add(*file)
            add(f"{NAME}.dist-info/METADATA", METADATA.encode())
            add(f"{NAME}.dist-info/WHEEL", about.encode())
            name = f"{NAME}.dist-info/RECORD"
            add(name, "".join([*record, f"{name},,\n"]).encode())
        folder.mkdir(parents=True, exist_ok=True)
        shutil.move(str(path), folder / path.name)
    return path.name


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    """Builds for this machine alone, as `make install` does."""
    tools = (os.environ.get("CARGO", "cargo"), "cc", "make")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit(
            f"rpapi cannot be built without {' and '.join(missing)}. Install Rust 1.94 or later, a C "
            "compiler and make; or install the wheel that 'make dist' gives on a machine that has them."
        )
    with tempfile.TemporaryDirectory() as work:
        install = ["make", "--silent", "install", "DESTDIR=", f"PREFIX={work}"]
        if subprocess.run(install, cwd=SOURCES).returncode:
            sys.exit(
                "rpapi's 'make install' has failed; its output above gives the cause."
            )
        return pack(Path(work), f"linux_{platform.machine()}", Path(wheel_directory))


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets pip check the name and the version of Python before the build."""
    folder = Path(metadata_directory, f"{NAME}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(METADATA, "utf-8")
    return folder.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs the last commit of a checkout."""
    path = Path(sdist_directory, f"{NAME}.tar.gz").resolve()
    archive = ["git", "archive", f"--prefix={NAME}/", f"--output={path}"]
    about = f"--add-virtual-file={NAME}/PKG-INFO:{METADATA}"
    subprocess.run([*archive, about, "HEAD"], cwd=SOURCES, check=True)
    return path.name


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    output = Path(sys.argv[3])
    print(output / pack(Path(sys.argv[1]), sys.argv[2], output))
