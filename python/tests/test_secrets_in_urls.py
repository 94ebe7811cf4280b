"""No exception repeats a secret that was typed into a URL."""

import pytest

import tidegate
from tidegate._fsspec import TidegateFileSystem

SECRET = "hunter2"
URLS = [
    f"az://bucket/k?sv=2024-11-04&sp=r&sig={SECRET}%3D",
    f"az://bucket/k?sig={SECRET}",
    f"az://bucket?sv=1&sig={SECRET}",
    f"s3://bucket/k?X-Amz-Expires=60&X-Amz-Signature={SECRET}",
    f"s3://bucket/k?AWSAccessKeyId=id&Signature={SECRET}",
    f"gs://bucket/k?X-Goog-Signature={SECRET}",
    f"s3://id:{SECRET}@bucket/k",
]


@pytest.mark.parametrize("url", URLS)
def test_every_face_refuses_it_and_does_not_repeat_it(url, dead_endpoint, tmp_path):
    fs = TidegateFileSystem(endpoint=dead_endpoint, client_max_retries=0)
    path = url.replace("://", "/")
    (tmp_path / "a").write_text("a")
    for call in (
        lambda: tidegate.open(url, endpoint=dead_endpoint),
        lambda: tidegate.CommitLog(url, endpoint=dead_endpoint),
        lambda: fs.open(path),
        lambda: fs.info(path),
        lambda: fs.cat(path),
        lambda: fs.pipe(path, b"a"),
        lambda: fs.put(str(tmp_path / "a"), path),
        lambda: fs.get(path, str(tmp_path / "b")),
        lambda: fs.rm(path),
    ):
        with pytest.raises(tidegate.InvalidArgumentError) as refusal:
            call()
        assert SECRET not in str(refusal.value)


def test_an_ordinary_key_keeps_its_question_mark():
    fs = TidegateFileSystem()
    fs.pipe_file("memory/pages/page?sig=1&design=x", b"text")
    assert fs.cat_file("memory/pages/page?sig=1&design=x") == b"text"
