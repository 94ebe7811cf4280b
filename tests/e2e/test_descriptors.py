"""Jobs finish under a low hard limit on open files, with no retry."""

import json
import resource

import pytest

FILES = 600
# Replies come late, so that connections pile up.
FAR_AWAY = ("--fault", "effect=delay_reply,delay=50ms")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    for number in range(FILES):
        (tmp_path / "tree" / str(number)).write_text(f"file {number}")
    return contents(tmp_path / "tree")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture(params=[256, 64])
def copy(request, tidegate):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (request.param, request.param))

    def run(*arguments, **options):
        done = tidegate.run(
            "cp", "-r", "--json", "--stats", *arguments, preexec_fn=limit, **options
        )
        limits = json.loads(done.stdout.splitlines()[-1])["limits"]
        assert [(x["retries"], x["throttles"], x["errors"]) for x in limits] == [(0, 0, 0)] * len(
            limits
        )

    return run


def test_up_across_and_down(copy, tree, start_model_store, tmp_path):
    first = start_model_store(*FAR_AWAY).endpoint
    # A name needs a DNS lookup.
    second = start_model_store(*FAR_AWAY).endpoint.replace("127.0.0.1", "localhost")
    copy("tree/", "s3://bucket/a/", endpoint=first)
    copy("s3://bucket/a/", "s3://bucket/b/", "--src-option", f"endpoint={first}", endpoint=second)
    copy("s3://bucket/b/", "back/", endpoint=second)
    assert contents(tmp_path / "back") == tree


def test_over_tls(copy, tree, start_model_store, nginx, certificates, tmp_path):
    endpoint = nginx(start_model_store(*FAR_AWAY), tls=certificates).endpoint
    trust = ("-o", f"ca_bundle={certificates.authority}")
    copy("tree/", "s3://bucket/", *trust, endpoint=endpoint)
    copy("s3://bucket/", "back/", *trust, endpoint=endpoint)
    assert contents(tmp_path / "back") == tree


def test_on_a_disk_with_many_threads(copy, tree, tmp_path):
    copy("tree/", "back/", "-o", "io_threads=256")
    assert contents(tmp_path / "back") == tree


def test_more_local_files_in_parts_than_descriptors(copy, tmp_path):
    (tmp_path / "tree").mkdir()
    for number in range(300):
        (tmp_path / "tree" / str(number)).write_text(f"{number:4}" * 1000)
    copy("tree/", "back/", "-o", "part_size=1KiB")
    assert contents(tmp_path / "back") == contents(tmp_path / "tree")
