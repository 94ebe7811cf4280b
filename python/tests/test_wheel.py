"""pip builds the package and the command outside the checkout, and the first examples run."""

import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tidegate
from repository import make_repository, reusing_objects
from tests.e2e.conftest import ROOT

PAGES = ["README.md", "docs/python.md"]

THROUGH_A_GATEWAY = """
import tidegate
with tidegate.gateway({"lake": "lake"}) as gateway:
    names = ("aws_endpoint", "aws_access_key_id", "aws_secret_access_key")
    settings = {name: gateway.storage_options[name] for name in names}
    tidegate.open("s3://lake", settings).put("key", b"data")
"""


# Prints what it has inherited.
HEIR = "grep -E '^Sig(Ign|Blk)' /proc/self/status; env | grep -E '^(LC_|LANG|PYTHON)'; exit 7"


def run(folder, *command, env=None):
    env = os.environ | (env or {})
    del env["PYTHONPATH"]
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(build_dir, tmp_path_factory):
    """A folder with a wheel that was built from a git URL, and a `venv` that has it."""
    folder = tmp_path_factory.mktemp("wheel")
    url = "git+" + make_repository(ROOT, folder / "repository")
    run(folder, sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    pip = (folder / "venv/bin/python", "-m", "pip")
    offline = ("--no-index", "--no-build-isolation", "--no-deps")
    run(folder, *pip, "wheel", *offline, url, env=reusing_objects(build_dir, folder))
    run(folder, *pip, "install", "--no-index", *folder.glob("*.whl"))
    return folder


def test_the_wheel_holds_the_package_and_the_command(installed):
    abi = "cp312-abi3" if sys.version_info >= (3, 12) else "cp311-cp311"
    [wheel] = installed.glob(f"tidegate-{tidegate.__version__}-{abi}-*.whl")
    files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert {"tidegate/py.typed", "tidegate/_native.pyi", "tidegate/tidegate"} < files
    assert ("tidegate/_native.abi3.so" in files) == abi.endswith("abi3")
    assert {name for name in files if not name.startswith("tidegate/")} == {"_tidegate_command.py"}
    assert tidegate.__version__ in run(installed, "venv/bin/tidegate", "--version")


def test_the_package_runs_a_gateway_and_the_examples(installed, tmp_path):
    python = installed / "venv/bin/python"
    module = run(tmp_path, python, "-c", "import tidegate; print(tidegate._native.__file__)")
    assert "/venv/" in module
    run(tmp_path, python, "-c", THROUGH_A_GATEWAY, env={"PATH": ""})
    assert (tmp_path / "lake/key").read_bytes() == b"data"

    for page in PAGES:
        example = (ROOT / page).read_text().split("```python\n")[1].split("```")[0]
        # The comment on a line that prints says what it prints.
        printed = [line.split("  # ")[1] for line in example.splitlines() if "print(" in line]
        assert printed and run(tmp_path, python, "-c", example).splitlines() == printed


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ('printf "a\\377" | "$0" cp - file && "$0" cat file', 0),
        ('"$0" cp - file <&- 2>&1', 1),
        ('"$0" "$(printf "no\\377verb")"', 2),
        ('unset LANG LC_ALL LC_CTYPE; trap "" HUP; "$0" run -- sh -c "$1"', 7),
    ],
)
def test_the_installed_command_acts_as_the_binary(installed, build_dir, tmp_path, script, status):
    def outcome(command):
        done = subprocess.run(
            ["sh", "-c", script, command, HEIR], cwd=tmp_path, capture_output=True
        )
        return done.returncode, done.stdout

    expected = outcome(build_dir / "tidegate")
    assert expected[0] == status
    assert outcome(installed / "venv/bin/tidegate") == expected


def test_a_signal_reaches_the_command_itself(installed):
    command = [installed / "venv/bin/tidegate", "simulate", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        program = Path(f"/proc/{server.pid}/exe").resolve()
        server.send_signal(signal.SIGTERM)
    assert (program.name, server.returncode) == ("tidegate", 0)
