"""The verbs, on local folders and the model store."""

import importlib.util
import os
import re
import sys

import pytest

from command_support import MIB, json_lines, noise, only_line, read_tree, serve, write_tree

FILES = {"a": b"1", "empty": b"", "sub/b": b"22", "sub/deep/c d+%?#é": b"333"}


@pytest.fixture
def store(tidegate, start_model_store):
    return serve(tidegate, start_model_store)


def test_help_and_version(tidegate):
    assert re.fullmatch(r"tidegate \d+\.\d+\.\d+\n", tidegate.run("--version").stdout)
    assert "cp [-r] SRC... DST" in tidegate.run("--help").stdout
    assert "--dst-option" in tidegate.run("cp", "--help").stdout
    for verb in ("cp", "sync", "mv", "ls", "cat", "stat", "rm", "check"):
        assert f"\n  tidegate {verb} " in tidegate.run(verb, "--help").stdout
    assert "lose_reply" in tidegate.run("help", "simulate").stdout
    assert "Usage:" in tidegate.run(status=2).stdout


@pytest.mark.parametrize(
    "line",
    [
        "cpy a b",
        "cp a",
        "ls . --nope",
        "ls ftp://a",
        "ls ftp://a",
        "ls . --concurrency 0",
        "rm -",
        "simulate --serve --limit rate=x",
        "simulate --serve --fault effect=x",
    ],
)
def test_bad_usage_is_one_line_and_exit_2(tidegate, line):
    done = tidegate.run(*line.split(), status=2)
    only_line(done.stderr)
    assert done.stdout == ""


def test_a_folder_goes_through_every_kind_of_copy(tidegate, store, tmp_path):
    files = FILES | {"large": noise(17 * MIB)}
    write_tree(tmp_path / "in", files)
    up = tidegate.run("cp", "-r", "in", "s3://bucket/p")
    assert sorted(up.stdout.splitlines()) == [
        f"copied in/{name} -> s3://bucket/p/{name}" for name in sorted(files)
    ]
    assert up.stderr == ""
    assert store.contents() == {f"p/{name}": data for name, data in files.items()}
    tidegate.run("cp", "-r", "s3://bucket/p/", "s3://bucket/q/")
    tidegate.run("cp", "-r", "s3://bucket/q", "down")
    assert tidegate.run("cp", "-r", "--quiet", "down/.", f"file://{tmp_path}/out").stdout == ""
    assert read_tree(tmp_path / "out") == files


def test_single_files_take_their_names_into_folders(tidegate, store, tmp_path):
    write_tree(tmp_path, {"in/x": b"1", "in/[a,b]": b"2", "-r": b"3"})
    tidegate.run("cp", "--", "in/x", "in/[a,b]", "-r", "s3://bucket/d/")
    assert store.contents() == {"d/x": b"1", "d/[a,b]": b"2", "d/-r": b"3"}
    (tmp_path / "out/there").mkdir(parents=True)
    for destination in (".", "there", "new/", "named", "deep/er/named"):
        tidegate.run("cp", "s3://bucket/d/x", destination, cwd=tmp_path / "out")
    assert set(read_tree(tmp_path / "out")) == {"x", "there/x", "new/x", "named", "deep/er/named"}


@pytest.mark.parametrize(
    ("line", "status", "phrase"),
    [
        ("cp in out", 2, "in is a folder; use -r"),
        ("cp s3://bucket/d out", 2, "s3://bucket/d is a folder; use -r"),
        ("cp s3://bucket/d/ out", 2, "s3://bucket/d/ is a folder; use -r"),
        ("cat s3://bucket/d", 2, "is a folder"),
        ("stat s3://bucket/d", 2, "is a folder"),
        ("rm s3://bucket/d", 2, "use -r"),
        ("cp in/a none s3://bucket/", 1, "none: no such file"),
        ("cp -r none/ s3://bucket/", 1, "none/: no such file"),
        ("cp -r s3://bucket/none out", 1, "s3://bucket/none: no such object"),
        ("cp s3://bucket/d/* out", 1, "not a wildcard"),
        ("cp in/a in/../in/a", 2, "onto itself"),
        ("cp in/a link", 2, "onto itself"),
        ("cp -r in link/sub/new", 2, "into itself"),
        ("cp -r s3://bucket/d s3://bucket/d/e --dst-option timeout=9", 2, "into itself"),
        ("cp -r in/sub in/a", 2, "to the file in/a"),
        ("cp in/a in/empty s3://bucket/k", 2, "end it with /"),
        ("cp - s3://bucket/d/", 2, "stdin has no name"),
        ("rm s3://bucket/none", 1, "no such object"),
        ("rm -r s3://bucket/none/", 1, "no objects"),
        ("ls s3://bucket/none", 1, "no such object"),
    ],
)
def test_what_cannot_work_changes_nothing(tidegate, store, tmp_path, line, status, phrase):
    objects = {"d/": b"", "d/x": b"1"}
    store.write(objects)
    write_tree(tmp_path / "in", FILES)
    (tmp_path / "link").symlink_to("in")
    before = read_tree(tmp_path)
    done = tidegate.run(*line.split(), status=status)
    assert phrase in only_line(done.stderr)
    assert (done.stdout, store.contents(), read_tree(tmp_path)) == ("", objects, before)


def test_an_empty_local_folder_is_no_error(tidegate, store, tmp_path):
    (tmp_path / "in").mkdir()
    tidegate.run("cp", "-r", "in", "s3://bucket/p")
    assert tidegate.run("ls", "s3://bucket").stdout == ""


def test_keys_are_literal(tidegate, store):
    keys = ["/a", "a//b", "a/../b", "a b+c%20?#&<", "e\u0301", "\u00e9"]
    for key in keys:
        tidegate.run("cp", "-", f"s3://bucket/{key}", input=key)
        assert tidegate.run("cat", f"s3://bucket/{key}").stdout == key
    assert store.keys() == sorted(keys)
    tidegate.run("rm", "-r", "s3://bucket/a//")
    assert store.keys() == sorted(set(keys) - {"a//b"})


def test_keys_that_are_no_local_paths_are_named_and_the_rest_copied(tidegate, store, tmp_path):
    refused = ["p/../escape", "p/a/b", "p/c//d", "p/full/"]
    store.write(dict.fromkeys([*refused, "p/a", "p/a.txt", "p/c/d"], b"x"))
    store.write({"p/": b"", "p/marker/": b""})
    done = tidegate.run("cp", "-r", "s3://bucket/p", "out", status=1)
    assert re.findall("cannot copy s3://bucket/(.*?): ", done.stderr) == refused
    assert set(read_tree(tmp_path)) == {"out/a", "out/a.txt", "out/c/d"}


def test_attributes_pass_between_two_services(tidegate, store, start_model_store):
    objects = {"small": b"1", "large": noise(9 * MIB)}
    store.write(objects, {"Content-Type": "text/csv", "x-amz-meta-owner": "ada"})
    other = serve(tidegate, start_model_store)
    tidegate.run(
        "cp", "-r", "s3://bucket", "s3://bucket", f"--src-option=endpoint={store.endpoint}"
    )
    assert other.contents() == objects
    for key in objects:
        headers = other.send("HEAD", key)[1]
        assert (headers["Content-Type"], headers["x-amz-meta-owner"]) == ("text/csv", "ada")
    tidegate.run("cp", "s3://bucket/small", ".")
    assert "owner=ada" in tidegate.run("stat", "s3://bucket/small").stdout
    assert "ada" not in tidegate.run("stat", "small").stdout


def test_a_copy_inside_a_bucket_downloads_nothing(tidegate, start_model_store):
    store = serve(tidegate, start_model_store, "--fault", "op=get,status=403")
    store.write({"a": b"1"})
    tidegate.run("cp", "s3://bucket/a", "s3://bucket/b")
    assert store.keys() == ["a", "b"]


def test_ls_shows_one_level_or_all(tidegate, store, tmp_path):
    write_tree(tmp_path / "d", FILES)
    tidegate.run("cp", "-r", "d", "s3://bucket/d")
    store.write({"d_sibling": b""})
    for folder in ("d", "s3://bucket/d"):
        rows = [line.split()[-2:] for line in tidegate.run("ls", folder).stdout.splitlines()]
        assert rows == [
            ["1", f"{folder}/a"],
            ["0", f"{folder}/empty"],
            ["folder", f"{folder}/sub/"],
        ]
        listed = json_lines(tidegate.run("ls", "-r", "--json", folder).stdout)
        assert {one["url"]: one["size"] for one in listed} == {
            f"{folder}/{name}": len(data) for name, data in FILES.items()
        }
        assert tidegate.run("ls", f"{folder}/a").stdout.endswith(f" 1  {folder}/a\n")


def test_a_refused_listing_is_never_an_empty_one(tidegate, start_model_store):
    serve(tidegate, start_model_store, "--fault", "status=403")
    for line in ("ls s3://bucket/d", "cp -r s3://bucket/d out", "rm s3://bucket/d"):
        assert "403" in only_line(tidegate.run(*line.split(), status=1).stderr)


def test_an_unreadable_subfolder_costs_only_itself(tidegate, store, tmp_path):
    # A path past the system's limit is unreadable for root too.
    files = {f"a/{n:04}": b"" for n in range(1100)} | {"z/x": b"1"}
    write_tree(tmp_path / "in", files)
    folder = os.open(tmp_path / "in", os.O_RDONLY)
    for _ in range(20):
        os.mkdir("m" * 250, dir_fd=folder)
        parent, folder = folder, os.open("m" * 250, os.O_RDONLY, dir_fd=folder)
        os.close(parent)
    os.close(folder)
    done = tidegate.run("ls", "-r", "--json", "in", status=1)
    only_line(done.stderr)
    listed = [one["url"] for one in json_lines(done.stdout) if "error" not in one]
    assert listed == [f"in/{name}" for name in files]


def test_rm_removes_links_and_not_what_is_behind_them(tidegate, tmp_path):
    write_tree(tmp_path, {"kept/x": b"1", "kept/y": b"2", "d/sub/file": b"3"})
    for link, target in {"d/sub/to": "kept", "d/x": "kept/x", "to": "kept", "y": "kept/y"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    removed = "".join(tidegate.run("rm", "-r", path).stdout for path in ("d", "to", "y"))
    assert sorted(removed.split()[1::2]) == ["d/sub/file", "d/sub/to", "d/x", "to", "y"]
    assert read_tree(tmp_path) == {"kept/x": b"1", "kept/y": b"2"}
    assert not (tmp_path / "to").is_symlink()


def test_rm_does_not_take_a_slash_as_leave_to_follow_a_link(tidegate, tmp_path):
    write_tree(tmp_path, {"kept/x": b"1"})
    (tmp_path / "to").symlink_to("kept")
    for path in ("to/", "to//"):
        assert "symbolic link" in only_line(tidegate.run("rm", "-r", path, status=2).stderr)
    assert read_tree(tmp_path / "kept") == {"x": b"1"}
    tidegate.run("rm", "-r", "to/.")
    assert os.listdir(tmp_path / "kept") == []


def test_rm_sees_links_after_it_has_removed_its_own_way_in(tidegate, tmp_path):
    write_tree(tmp_path, {"kept/x": b"1", "d/real/file": b"2"})
    (tmp_path / "d/a").symlink_to("real")
    (tmp_path / "d/to").symlink_to("../kept")
    tidegate.run("rm", "-r", "d/a/..")
    assert (read_tree(tmp_path), os.listdir(tmp_path / "d")) == ({"kept/x": b"1"}, [])


def test_a_link_that_cannot_be_followed_costs_only_itself(tidegate, tmp_path):
    write_tree(tmp_path / "in", FILES)
    (tmp_path / "in/link").symlink_to("n" * 300)
    assert "in/link" in only_line(tidegate.run("cp", "-r", "in", "out", status=1).stderr)
    assert read_tree(tmp_path / "out") == FILES


def test_rm_leaves_a_local_folder_empty(tidegate, tmp_path):
    temporary = f"sub/.tidegate-{'0' * 32}.tmp"
    write_tree(tmp_path / "d", {"a": b"1", temporary: b"2"})
    for folder in ("d/empty/too", "d/only", "kept/empty"):
        (tmp_path / folder).mkdir(parents=True)
    for link, target in {"b": "a", "broken": "nowhere", "only/to": "../../kept"}.items():
        (tmp_path / "d" / link).symlink_to(target)
    os.mkfifo(tmp_path / "d/fifo")
    removed = sorted(tidegate.run("rm", "-r", "d").stdout.split()[1::2])
    assert removed == [f"d/{name}" for name in ("a", "b", "broken", "fifo", "only/to", temporary)]
    assert (os.listdir(tmp_path / "d"), os.listdir(tmp_path / "kept")) == ([], ["empty"])


def test_each_failure_is_named_and_the_rest_goes_on(tidegate, start_model_store, tmp_path):
    rules = ("op=put,key=sub/,status=403", "key=empty,effect=key_error,status=403")
    store = serve(tidegate, start_model_store, *(f"--fault={rule}" for rule in rules))
    write_tree(tmp_path / "in", FILES)
    done = tidegate.run("--json", "cp", "-r", "in", "s3://bucket", status=1)
    records = {one["source"]: one for one in json_lines(done.stdout)}
    assert records["in/a"].pop("revision")
    assert records["in/a"] == {
        "op": "cp",
        "action": "copy",
        "url": "s3://bucket/a",
        "source": "in/a",
        "size": 1,
    }
    error = records["in/sub/b"]["error"]
    assert (error["code"], error["http_status"], error["attempts"]) == ("permission_denied", 403, 1)
    assert len(done.stderr.splitlines()) == 2 and "s3://bucket/sub/b" in done.stderr
    assert store.keys() == ["a", "empty"]

    done = tidegate.run("rm", "-r", "s3://bucket", status=1)
    assert done.stdout == "removed s3://bucket/a\n"
    assert "s3://bucket/empty" in only_line(done.stderr)


def test_a_write_that_cannot_be_settled_is_exit_4(tidegate, start_model_store, tmp_path):
    rules = ("op=complete_upload,effect=lose_reply", "op=head+get,status=403")
    serve(tidegate, start_model_store, *(f"--fault={rule}" for rule in rules))
    write_tree(tmp_path, {"large": noise(9 * MIB)})
    line = "cp --json large s3://bucket/ -o client_retry_timeout=5"
    done = tidegate.run(*line.split(), status=4)
    error = json_lines(done.stdout)[0]["error"]
    assert (error["code"], error["maybe_applied"]) == ("outcome_unknown", True)


def test_names_cannot_steer_the_terminal_or_break_json(tidegate, tmp_path):
    write_tree(tmp_path / "in", {os.fsdecode(b"a\n\x1b[2J\xff"): b"1"})
    assert tidegate.run("ls", "in").stdout.endswith("in/a\\n\\x1b[2J\\xff\n")
    assert tidegate.run("cp", "-r", "in", "out").stdout.endswith("out/a\\n\\x1b[2J\\xff\n")
    assert (
        json_lines(tidegate.run("ls", "--json", "out").stdout)[0]["url"] == "out/a\n\x1b[2J\ufffd"
    )


def test_stats_verbose_and_warnings(tidegate, start_model_store, tmp_path):
    serve(tidegate, start_model_store, "--fault", "op=put,times=2")
    write_tree(tmp_path, {"a": b"1"})
    done = tidegate.run("cp", "a", "s3://bucket/a", "--stats", "--verbose")
    assert done.stderr.count("trying again") == 2
    assert re.search(r"^bucket write +3 +2 +2 +0 ", done.stderr, re.MULTILINE), done.stderr
    idle = ("cp", "a", "s3://bucket/a", "-o", "aimd_window_ms=5")
    assert "warning" in only_line(tidegate.run(*idle).stderr)
    assert tidegate.run(*idle, "--quiet").stderr == ""


def test_the_demo_measures_its_runs_whatever_the_users_set_up(tidegate, dead_endpoint):
    write_tree(tidegate.home, {".aws/config": b"[broken", ".aws/credentials": b"[broken"})
    env = {"AWS_PROFILE": "none", "TIDEGATE_PACING": "bad", "all_proxy": dead_endpoint}
    env["PATH"] = os.path.dirname(sys.executable)
    table = tidegate.run("demo", env=env).stdout.replace(",", "")
    rows = re.findall(r"^  (\w[a-z ]+?) +(\d+) +(\d+) of (\d+) ", table, re.MULTILINE)
    runs = {name: tuple(map(int, figures)) for name, *figures in rows}
    if any(map(importlib.util.find_spec, ["pyarrow", "boto3"])):
        alone, rescued = runs.pop("by itself"), runs.pop("tidegate run")
        assert rescued[0] == 0 and rescued[1] < alone[1], table
    assert list(runs) == ["no retries", "retries alone", "pacing"]
    assert all(lost + sent - wasted == 1000 for lost, wasted, sent in runs.values()), table
    assert runs["pacing"][0] == 0
