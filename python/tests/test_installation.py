import importlib.metadata
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import rpapi

SCRIPTS = Path(sysconfig.get_path("scripts"))


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_the_versions_agree():
    assert importlib.metadata.version("rpapi") == rpapi.__version__
    assert rpapi.__version__ in output(SCRIPTS / "papi", "--version").split()


def test_each_utility_is_a_command():
    for name in output(SCRIPTS / "papi", "--utilities").split():
        assert os.access(SCRIPTS / name, os.X_OK)
    for folder in (SCRIPTS, rpapi.prefix() / "bin"):
        assert output(folder / "papi_version").startswith("PAPI Version: 7.2")
    assert "usage" in output(SCRIPTS / "papi_hl_output_writer.py", "--help")


def test_a_command_inherits_what_it_would_without_papi():
    environment = {"BASH_FUNC_module%%": "() { :; }", "PATH": os.defpath}
    for command in (["env"], ["grep", "SigIgn", "/proc/self/status"]):
        alone = output(*command, env=environment).splitlines()
        stat = [SCRIPTS / "papi", "stat", "--no-regions", "--"]
        assert output(*stat, *command, env=environment).splitlines() == alone


def test_a_c_program_builds_against_the_prefix(tmp_path):
    prefix = output(sys.executable, "-m", "rpapi", "--prefix").removesuffix("\n")
    source, program = f"{prefix}/share/doc/rpapi/examples/count.c", tmp_path / "count"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(["cc", source, "-o", program, *flags, "-lpapi"], check=True)
    assert f"{prefix}/lib/libpapi.so.7.2" in output("ldd", program)
    assert output(program)


def test_importing_loads_nothing(run):
    assert run("print('libpapi' in open('/proc/self/maps').read())").stdout == "False\n"


def test_it_is_typed():
    assert Path(rpapi.__file__).with_name("py.typed").exists()
