"""No output repeats a secret that was typed into a URL."""

import json

import pytest

SECRET = "hunter2"
SAS = f"sv=2024-11-04&sp=r&sig={SECRET}%3D"
URLS = [
    f"az://bucket/k?{SAS}",
    f"az://bucket/k?sv=2024-11-04\\u0026sig={SECRET}",
    f"az://bucket/k?sv=2024-11-04%26sig={SECRET}",
    f"abfss://bucket@account.dfs.core.windows.net/k?{SAS}",
    f"https://account.blob.core.windows.net/bucket/k?{SAS}",
    f"s3://bucket/k?X-Amz-Expires=60&X-Amz-Signature={SECRET}",
    f"s3://bucket/k?X-Amz-Security-Token={SECRET}",
    f"s3://bucket/k?AWSAccessKeyId=id&Signature={SECRET}",
    f"gs://bucket/k?X-Goog-Signature={SECRET}",
    f"s3://id:{SECRET}/x@bucket/k",
    f"hf://{SECRET}@owner/repo/k",
]
LINES = [
    *(f"{verb} URL" for verb in ("ls", "stat", "cat", "rm", "check")),
    *("cp a URL", "cp URL b", "cp --dry-run a URL", "mv a URL", "sync . URL", "commit URL a"),
    *("URL", "stat a URL", "ls a -o URL", "ls a --endpoint-url URL", "simulate URL"),
]


@pytest.mark.parametrize("url", URLS)
def test_every_verb_refuses_it_and_does_not_repeat_it(tidegate, url, dead_endpoint, tmp_path):
    (tmp_path / "a").write_text("a")
    for line in LINES:
        for flags in (["--verbose"], ["--json", "--stats"]):
            words = [url if word == "URL" else word for word in line.split()]
            if "--endpoint-url" not in words and words[0] != "simulate":
                words += ["--endpoint-url", dead_endpoint]
            done = tidegate.run(*words, *flags, status=None)
            assert done.returncode != 0, line
            assert SECRET not in done.stdout + done.stderr, line
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_one_with_no_scheme_is_a_path_whose_secret_is_hidden(tidegate, flags, tmp_path):
    (tmp_path / "a").write_text("a")
    path = f"account.blob.core.windows.net/k?{SAS}"
    for words in (["stat", path], ["cp", "a", path], ["stat", path], ["ls", path], ["rm", path]):
        done = tidegate.run(*words, *flags, status=None)
        assert "sig=***" in done.stdout + done.stderr
        assert SECRET not in done.stdout + done.stderr


def test_an_ordinary_key_keeps_its_question_mark(tidegate, model_store):
    url = "s3://bucket/page?id=1&design=me@home"
    tidegate.run("cp", "-", url, input="text", endpoint=model_store.endpoint)
    listed = tidegate.run("ls", "--json", "s3://bucket/", endpoint=model_store.endpoint)
    assert json.loads(listed.stdout)["url"] == url
