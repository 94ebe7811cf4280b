"""pip builds the package and the command outside the checkout, and the first examples run."""

import os
import subprocess
import sys
import zipfile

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


def test_a_wheel_from_a_git_url_runs_the_examples(build_dir, tmp_path):
    env = os.environ | reusing_objects(build_dir, tmp_path)
    del env["PYTHONPATH"]

    def run(*command):
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    url = "git+" + make_repository(ROOT, tmp_path / "repository")
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", "--no-deps", url)
    [wheel] = tmp_path.glob(f"tidegate-{tidegate.__version__}-*.whl")
    files = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert {"tidegate/py.typed", "tidegate/_native.pyi"} < files
    script = f"tidegate-{tidegate.__version__}.data/scripts/tidegate"
    assert {name for name in files if not name.startswith("tidegate/")} == {script}

    run(python, "-m", "pip", "install", "--no-index", wheel)
    assert "/venv/" in run(python, "-c", "import tidegate; print(tidegate._native.__file__)")
    command = tmp_path / "venv/bin/tidegate"
    assert command.read_bytes().startswith(b"\x7fELF")
    assert tidegate.__version__ in run(command, "--version")
    command.unlink()  # The package has its own.
    run(python, "-c", THROUGH_A_GATEWAY)
    assert (tmp_path / "lake/key").read_bytes() == b"data"

    for page in PAGES:
        example = (ROOT / page).read_text().split("```python\n")[1].split("```")[0]
        # The comment on a line that prints says what it prints.
        printed = [line.split("  # ")[1] for line in example.splitlines() if "print(" in line]
        assert printed and run(python, "-c", example).splitlines() == printed
