"""The README's commands. Its C++ runs in test_packaging.py, and its Python in test_wheel.py."""

import shlex
import sys

from conftest import ROOT


def test_the_commands_work_in_their_order(tidegate, start_model_store, tmp_path):
    s3, gcs = start_model_store(), start_model_store("--dialect", "gcs")
    tidegate.env["STORAGE_EMULATOR_HOST"] = f"127.0.0.1:{gcs.port}"
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").write_text("n\n1\n")
    text = (ROOT / "README.md").read_text()
    text = text.replace("http://localhost:9000", s3.endpoint).replace("gs://backup", "gs://bucket")
    text = text.replace("-- python", f"-- {sys.executable}").replace("gs://prod", "gs://bucket")
    (tmp_path / "job.py").write_text("import os; print(os.environ['AWS_ENDPOINT_URL_S3'])")
    commands = [line for line in text.splitlines() if line.startswith("tidegate ")]
    commands.remove(next(line for line in commands if " serve " in line))  # It would not end.

    printed = [
        tidegate.run(*shlex.split(line, comments=True)[1:], endpoint=s3.endpoint).stdout
        for line in commands
    ]

    assert printed[0].startswith("http://127.0.0.1:") and s3.endpoint not in printed[0]
    assert "n\n1\n" in printed
    assert (tmp_path / "back/a.csv").read_text() == "n\n1\n"
    assert tidegate.run("cat", "gs://bucket/prefix/a.csv").stdout == "n\n1\n"
