"""The recipe for Spack 1.0 and later. It builds the checkout that it lies in."""

from pathlib import Path

from spack.package import (
    EnvironmentModifications,
    LibraryList,
    depends_on,
    find_libraries,
    license,
    requires,
    version,
)
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class Rpapi(MakefilePackage):  # type: ignore[misc]
    """PAPI's interface to performance counters, with the papi command to count and profile programs."""

    # In a copy of this recipe, give the URL of your clone.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")

    depends_on("c", type="build")
    depends_on("rust@1.94:", type="build")

    @property
    def install_targets(self) -> "list[str]":
        return ["install", f"PREFIX={self.prefix}", "DESTDIR="]

    @property
    def libs(self) -> LibraryList:
        return find_libraries("libpapi", root=self.prefix.lib)

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("CARGO_HOME", str(Path(self.stage.path, "cargo")))

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        env.set("PAPI_DIR", self.prefix)
        env.set("PAPI_ROOT", self.prefix)
        env.prepend_path("LD_LIBRARY_PATH", self.prefix.lib)
        env.prepend_path("PYTHONPATH", self.prefix.lib.python)
