import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = ("eafe", "agents", "envs", "fpe")


@pytest.fixture(scope="module")
def tracked():
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True)
    return [name for name in listed.stdout.decode().split("\0") if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    """Built from a copy without the three links, as from a clone that cannot have links."""
    copy = tmp_path_factory.mktemp("clone")
    for name in tracked:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    built = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(next((copy / "dist").glob("*.whl"))) as archive:
        yield archive


def test_wheel_holds_every_module_and_all_weights(tracked, wheel):
    sources = {name for name in tracked if name.split("/")[0] in SOURCES}
    expected = {"eafe/" + name.removeprefix("eafe/") for name in sources}
    assert {"eafe/fpe/weights/default.json", "eafe/fpe/weights/paper.json"} < expected
    assert {name for name in wheel.namelist() if name.startswith("eafe/")} == expected


def test_only_eafe_is_installed(wheel):
    folders = {name.split("/")[0] for name in wheel.namelist()}
    assert {name for name in folders if not name.endswith(".dist-info")} == {"eafe"}


def test_unpacked_wheel_loads_its_own_weights(wheel, tmp_path):
    wheel.extractall(tmp_path)
    code = "import eafe.fpe as f; f.load_fpe('default'); f.load_fpe('paper'); print(f.__file__)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert Path(printed.strip()).is_relative_to(tmp_path)


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_caches_its_kernels_at_home_or_says_how(wheel, tmp_path, has_home):
    wheel.extractall(site := tmp_path / "site")
    # A file in the place of each cache folder stops even root.
    for package in site.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    code = (
        "import numpy; from eafe.cli.console import Progress; from eafe.numerics import linear\n"
        "with Progress(1): print(linear.moments(numpy.array([1.0, 5.0])))"
    )
    variables = {"HOME": str(home), "PYTHONPATH": str(site)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], cwd=site, env=variables, text=True)
        for _ in range(2)
    )
    notice, result = first.splitlines()
    assert ("only a first run" if has_home else "NUMBA_CACHE_DIR") in notice
    assert result == "(3.0, 2.0)"
    assert second.splitlines() == ([result] if has_home else [notice, result])
