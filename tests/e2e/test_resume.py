"""Copies that are stopped halfway and run again. RESUME_MIB=2048 runs them at full size."""

import filecmp
import os
import random
import signal
import time
import uuid
from dataclasses import dataclass

import pytest

import servers
from azure_support import connection_string
from counting_relay import Relay, counting_relay

MIB = 1 << 20
SIZE = int(os.environ.get("RESUME_MIB", "65")) * MIB + 1
# What is in flight is lost, and on the defaults that would be all of a small file.
FLAGS = ["--concurrency", "1", "-o", "part_size=5MiB"] if SIZE < 1024 * MIB else []


@dataclass
class Place:
    tidegate: object
    relay: Relay
    url: str
    env: dict
    verb: str = "cp"

    def stop_halfway(self, *operands, how=signal.SIGKILL):
        self.relay.reset(allowance=SIZE // 2)
        with self.tidegate.start(self.verb, *operands, *FLAGS, env=self.env) as process:
            assert self.relay.full.wait(120)
            # At a small size, a busy machine could hold much of the file in its buffers.
            while FLAGS and self.recorded() < 0.42 * SIZE:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(how)
            assert process.wait(30) != 0

    def recorded(self):
        """The bytes in the newest journal: parts of an upload, or blocks of a download."""
        journals = (self.tidegate.home / ".cache/tidegate/resume").iterdir()
        lines = max(journals, key=os.path.getmtime).read_text().split("\n")[1:-1]
        records = [line.split(" ") for line in lines]
        return sum(int(one[1]) - int(one[0]) if len(one) == 3 else 5 * MIB for one in records)

    def copy(self, *operands):
        """Gives the share of the file's bytes that it moved."""
        self.relay.reset()
        self.tidegate.run(self.verb, *operands, *FLAGS, env=self.env, timeout=600)
        print("moved", operands, self.relay.moved / SIZE)
        return self.relay.moved / SIZE

    def leftovers(self):
        journals = self.tidegate.home / ".cache/tidegate/resume"
        return [*journals.glob("*"), *self.tidegate.cwd.glob(".tidegate-*")]


@pytest.fixture
def on_minio(tidegate, start_server, minio, bucket):
    relay = start_server(counting_relay, minio)
    return Place(tidegate, relay, bucket.url("a"), {"AWS_ENDPOINT_URL": relay.endpoint})


@pytest.fixture
def on_azurite(tidegate, start_server, azurite, azure_sdk):
    name = f"test-{uuid.uuid4().hex[:12]}"
    azure_sdk.ContainerClient.from_connection_string(
        connection_string(azurite), name, retry_total=0, use_env_settings=False
    ).create_container()
    relay = start_server(counting_relay, azurite)
    front = servers.Server(int(relay.endpoint.rpartition(":")[2]))
    env = {"AZURE_STORAGE_CONNECTION_STRING": connection_string(front)}
    return Place(tidegate, relay, f"az://{name}/a", env)


@pytest.fixture
def on_gcs_model(tidegate, start_server, start_model_store):
    relay = start_server(counting_relay, start_model_store("--dialect", "gcs"))
    return Place(tidegate, relay, "gs://bucket/a", {"STORAGE_EMULATOR_HOST": relay.endpoint})


@pytest.fixture
def source(tmp_path):
    block = random.Random(1).randbytes(MIB + 7)
    with (tmp_path / "source").open("wb") as file:
        while file.tell() < SIZE:
            file.write(block[: SIZE - file.tell()])
    yield tmp_path / "source"
    for path in tmp_path.iterdir():
        path.unlink()


def change_first_byte(path):
    """As a write through a mapping does, it leaves the time as it was."""
    before = path.stat()
    with path.open("r+b") as file:
        first = file.read(1)[0]
        file.seek(0)
        file.write(bytes([first ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def is_copied(source):
    return filecmp.cmp(source, source.with_name("copy"), shallow=False)


@pytest.mark.parametrize("store", ["on_minio", "on_azurite", "on_gcs_model"])
def test_a_killed_copy_goes_on_unless_its_source_has_changed(store, request, source):
    place = request.getfixturevalue(store)
    place.stop_halfway("source", place.url)
    assert place.copy("source", place.url) <= 0.6
    place.stop_halfway(place.url, "copy")
    assert place.copy(place.url, "copy") <= 0.6
    assert is_copied(source)

    place.stop_halfway(place.url, "copy")
    place.stop_halfway("source", place.url)
    change_first_byte(source)
    assert place.copy("source", place.url) >= 1
    assert place.copy(place.url, "copy") >= 1
    assert is_copied(source)
    assert place.leftovers() == []


def test_what_was_lost_or_damaged_meanwhile_is_moved_again(on_minio, bucket, source):
    on_minio.stop_halfway("source", on_minio.url, how=signal.SIGTERM)
    (upload,) = bucket.s3.list_multipart_uploads(Bucket=bucket.name, Prefix="a")["Uploads"]
    bucket.s3.abort_multipart_upload(Bucket=bucket.name, Key="a", UploadId=upload["UploadId"])
    assert on_minio.copy("source", on_minio.url) >= 1

    on_minio.stop_halfway(on_minio.url, "copy", how=signal.SIGTERM)
    journal, partial = on_minio.leftovers()
    change_first_byte(partial)
    with journal.open("ab") as file:
        file.write(b"nonsense\n1 2")
    assert on_minio.copy(on_minio.url, "copy") < 0.7
    assert is_copied(source)

    on_minio.stop_halfway(on_minio.url, "copy")
    journal.write_bytes(journal.read_bytes().replace(b"tidegate-resume-1", b"tidegate-resume-2"))
    assert on_minio.copy(on_minio.url, "copy") >= 1


def test_sync_resumes_before_it_sweeps(on_minio, bucket, source):
    bucket.write("copy", source.read_bytes())
    on_minio.verb = "sync"
    on_minio.stop_halfway(bucket.url(), ".")
    assert on_minio.copy(bucket.url(), ".") <= 0.6
    assert is_copied(source)


def test_ctrl_c_and_no_resume_leave_nothing(on_minio, bucket, source):
    on_minio.stop_halfway("source", on_minio.url)
    on_minio.relay.lets_new_ones_in = True
    for how, flags in [(signal.SIGTERM, ["--no-resume"]), (signal.SIGINT, [])]:
        on_minio.stop_halfway("source", on_minio.url, *flags, how=how)
        assert on_minio.leftovers() == []
    assert "Uploads" not in bucket.s3.list_multipart_uploads(Bucket=bucket.name, Prefix="a")
    bucket.write("a", source.read_bytes())
    on_minio.stop_halfway(on_minio.url, "copy", how=signal.SIGINT)
    assert on_minio.leftovers() == []
