"""What transfers ask of the disk, and in which order, as strace shows it."""

import re
import subprocess
import sys

import pytest

from command_support import read_tree, serve, write_tree
from tests.e2e.conftest import require_program

MOVE = """
import fsspec, sys, tidegate
tidegate.register()
fsspec.filesystem("tidegate").mv(*(f"file{path}" for path in sys.argv[1:]), recursive=True)
"""


@pytest.fixture
def trace(tidegate, tmp_path):
    """Runs a command, and gives those of its system calls that `calls` names."""
    require_program("strace")

    def run(calls, *command, **options):
        log = tmp_path / "trace"
        strace = ["strace", "-f", "-y", "--seccomp-bpf", "-e", f"trace={calls}", "-o", log]
        subprocess.run([*strace, *command], check=True, capture_output=True, **options)
        return log.read_text()

    return run


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("face", ["command", "fsspec"])
def test_a_move_flushes_its_copies_before_it_deletes(tidegate, trace, tmp_path, face, count):
    write_tree(tmp_path / "source", {f"f{number}": b"1" for number in range(count)})
    start = [tidegate.path, "mv", "-r"] if face == "command" else [sys.executable, "-c", MOVE]
    calls = "fsync,syncfs,/^unlink,/^rename"
    log = trace(calls, *start, tmp_path / "source", tmp_path / "target")
    before = log[: re.search(r"(unlink|rename).*/source", log).start()]
    flushed = set(re.findall(r"fsync\(\d+<(.*?)>", before))
    wanted = {str(tmp_path / name) for name in ("", "target", "target/f0", "target/f1")}
    assert wanted <= flushed or "syncfs(" in before[before.rindex("rename") :]


@pytest.mark.parametrize("size", [1, 5000])
def test_no_clobber_works_on_a_disk_that_can_only_rename(tidegate, tmp_path, size):
    require_program("strace")
    write_tree(tmp_path, {"in/new": b"1" * size, "in/old": b"1" * size, "out/old": b"kept"})
    faults = ["-e", "inject=renameat2:error=EINVAL", "-e", "inject=/^link:error=EPERM"]
    copy = [tidegate.path, "cp", "-r", "--no-clobber", "in/", "out/", "-o", "part_size=1KiB"]
    command = ["strace", "-f", "-o", "/dev/null", *faults, *copy]
    subprocess.run(command, check=True, env=tidegate.env, cwd=tmp_path)
    assert read_tree(tmp_path / "out") == {"new": b"1" * size, "old": b"kept"}


def test_a_second_sync_reads_no_file(tidegate, trace, start_model_store, tmp_path):
    serve(tidegate, start_model_store)
    write_tree(tmp_path / "in", {f"d/file{number}": b"1" for number in range(5)})
    for sides in (["in", "s3://bucket"], ["s3://bucket", "out"], ["in", "copy"]):
        options = {"env": tidegate.env, "cwd": tmp_path}
        first, second = (trace("/^open", tidegate.path, "sync", *sides, **options) for _ in "12")
        assert re.search(r"/d/(file|\.tidegate)", first)
        assert not re.search(r"/d/(file|\.tidegate)", second)
