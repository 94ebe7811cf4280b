"""Random copies, moves, syncs and removes, through the command and through fsspec.

The places are reached through links and aliases too, and a rival rewrites sources while they move.
No content may vanish but what a step was told to replace or remove. TRANSFER_SEEDS=1-500 runs more.
"""

import collections
import contextlib
import itertools
import os
import random
from pathlib import Path

import fsspec
import pytest

import tidegate as package
from canned_store import canned_store
from command_support import QUICK, ModelBucket

FIRST, _, LAST = os.environ.get("TRANSFER_SEEDS", "1-6").partition("-")
STEPS = 40
FOLDERS = ["p", "q", "p/d", "q/d"]
NAMES = ["a", "b"]


class World:
    """A disk and a bucket. A name is "disk/..." or "bucket/...", and each write has new bytes."""

    def __init__(self, seed, root, model):
        self.random = random.Random(seed)
        self.root = Path(root).resolve()
        self.model = model
        self.numbers = itertools.count()
        self.plot = None
        self.rewritten = {}
        (self.root / "disk").mkdir()
        (self.root / "alias").symlink_to("disk")
        for _ in range(8):
            self.write(self.some_file())

    def some_folder(self):
        return f"{self.random.choice(['disk', 'bucket'])}/{self.random.choice(FOLDERS)}"

    def some_file(self):
        return f"{self.some_folder()}/{self.random.choice(NAMES)}"

    def write(self, name):
        data = b"%06d" % next(self.numbers)
        if name.startswith("bucket/"):
            self.model.write({name.removeprefix("bucket/"): data})
        else:
            with contextlib.suppress(OSError):  # A link may be broken, or lead in a circle.
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).write_bytes(data)
                os.utime(self.root / name, (1e9, 1e9))
        return data

    def link(self):
        pick = self.random.choice([self.some_file, self.some_folder])
        name, target = (self.root / "disk" / pick().partition("/")[2] for _ in range(2))
        if target.exists() and not name.is_relative_to(target):
            with contextlib.suppress(OSError):
                name.parent.mkdir(parents=True, exist_ok=True)
                name.symlink_to(target)

    def real(self, name):
        if name.startswith("bucket/"):
            return name
        return os.path.relpath(os.path.realpath(self.root / name), self.root)

    def meets_link(self, name):
        path = self.root / name
        return self.real(name) != name or any(inner.is_symlink() for inner in path.rglob("*"))

    def contents(self):
        """By real name, so links are left out."""
        found = {f"bucket/{key}": data for key, data in self.model.contents().items()}
        for folder, _, names in os.walk(self.root / "disk"):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink():
                    found[str(path.relative_to(self.root))] = path.read_bytes()
        return found

    def tree(self, name, contents):
        """What a reader finds at `name` and below, by the rest of its name."""
        rests = [""] + [f"/{'d/' * depth}{leaf}" for depth in range(8) for leaf in NAMES]
        reals = {rest: self.real(name + rest) for rest in rests}
        return {rest: contents[real] for rest, real in reals.items() if real in contents}

    def spelled(self, name):
        """As a URL or a path, in one of its spellings."""
        side, _, rest = name.partition("/")
        if side == "bucket":
            return f"{self.random.choice(['s3', 's3a'])}://bucket/{rest}"
        return f"{self.root}/{self.random.choice(['disk', 'alias'])}/{rest}"

    def answer(self, asked):
        """Throttles the request that the plot names, and rewrites a source meanwhile."""
        if self.plot and asked.method == self.plot[0] and ".tidegate-" not in asked.path:
            (_, victim), self.plot = self.plot, None
            self.rewritten[self.real(victim)] = self.write(victim)
            return 503, {}, b""
        return self.model.relay(asked)


class Command:
    """Half of the time, it reaches a destination in the bucket through a second endpoint."""

    def __init__(self, tidegate, rng, second_endpoint):
        self.tidegate = tidegate
        self.random = rng
        self.second_endpoint = second_endpoint

    def __call__(self, verb, sources, targets, whole_folder):
        flags = ["-r"] if whole_folder and verb != "sync" else ["--delete"] * (verb == "sync")
        if targets and "://" in targets[0] and self.random.random() < 0.5:
            flags += ["--dst-option", f"endpoint={self.second_endpoint}"]
        done = self.tidegate.run(verb, *flags, *QUICK, *sources, *targets, status=None)
        assert done.returncode in (0, 1, 2), done.stderr
        return done.returncode == 0


class Fsspec:
    def __init__(self, endpoint):
        package.register()
        settings = {"endpoint": endpoint, "client_retry_initial_backoff_ms": 1}
        self.fs = fsspec.filesystem("tidegate", skip_instance_cache=True, **settings)

    def __call__(self, verb, sources, targets, whole_folder):
        lists = [
            [url.replace("://", "/") if "://" in url else f"file{url}" for url in urls]
            for urls in (sources, targets)
            if urls
        ]
        try:
            getattr(self.fs, verb)(*lists, recursive=whole_folder)
        except package.Error:
            return False
        return True


def step(world, command, through_fsspec):
    """Takes one random step and checks it. Says which it was, and how it ended."""
    rng = world.random
    verb = rng.choice(["cp", "mv", "mv", "mv", "sync", "sync", "rm"])
    face = command if verb == "sync" or rng.random() < 0.4 else through_fsspec
    whole_folder = verb == "sync" or rng.random() < 0.5
    count = 1 if face is command else rng.choice([1, 1, 2])
    pick = world.some_folder if whole_folder else world.some_file
    before = world.contents()
    sources = [
        next((name for name in (pick() for _ in range(4)) if world.tree(name, before)), pick())
        for _ in range(count)
    ]
    targets = [] if verb == "rm" else [pick() for _ in range(count)]
    trees = [world.tree(source, before) for source in sources]

    # What the step is told to get rid of, by real name. Nothing behind a link inside counts.
    if verb == "rm":
        tops = [f"{world.real(os.path.dirname(s))}/{os.path.basename(s)}" for s in sources]
    else:
        tops = [world.real(target) for target in targets] if verb == "sync" else []
    doomed = {name for name in before if any(f"{name}/".startswith(f"{top}/") for top in tops)}
    for target, tree in zip(targets, trees, strict=False):
        doomed |= {world.real(target + rest) for rest in tree}
    precious = {data for name, data in before.items() if name not in doomed}
    if verb != "rm":
        precious |= {data for tree in trees for data in tree.values()}

    # With no link in the way and no overlap, there is nothing to refuse.
    names = sources + targets
    plain = (
        all(trees)
        and not any(f"{a}/".startswith(f"{b}/") for a, b in itertools.permutations(names, 2))
        and not any(map(world.meets_link, names))
    )

    world.rewritten = {}
    if verb in ("mv", "sync") and trees[0] and rng.random() < 0.4:
        method = rng.choice(["PUT", "DELETE"] if verb == "mv" else ["PUT", "GET"])
        world.plot = method, sources[0] + rng.choice(sorted(trees[0]))
    urls = [[world.spelled(name) for name in names] for names in (sources, targets)]
    succeeded = face(verb, *urls, whole_folder)
    world.plot = None
    told = f"{type(face).__name__} {verb} {urls} rewriting {world.rewritten}, from {before}"

    precious -= {before.get(name) for name in world.rewritten}
    precious |= {data for name, data in world.rewritten.items() if name not in doomed}
    if verb == "sync" and world.rewritten:
        succeeded = face(verb, *urls, whole_folder)
    after = world.contents()
    assert precious <= set(after.values()), told
    if plain and (verb == "sync" or not world.rewritten):
        assert succeeded, told
    if succeeded and verb == "sync":
        source, copy = world.tree(sources[0], after), world.tree(targets[0], after)
        behind_links = {r for r in copy if world.real(targets[0] + r) != tops[0] + r}
        assert source == {r: d for r, d in copy.items() if r in source or r not in behind_links}, (
            told
        )
    elif succeeded and not world.rewritten:
        for target, tree in zip(targets, trees, strict=False):
            assert tree.items() <= world.tree(target, after).items(), told
        if plain and verb != "cp":
            assert not any(world.tree(source, after) for source in sources), told
    return verb, "rewritten" if world.rewritten else "done" if succeeded else "refused"


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_no_content_ever_exists_nowhere(seed, tidegate, model_store, start_server, tmp_path):
    world = World(seed, tmp_path, ModelBucket(model_store.endpoint))
    first, second = (start_server(canned_store, world.answer).endpoint for _ in "12")
    tidegate.env["AWS_ENDPOINT_URL"] = first
    faces = Command(tidegate, world.random, second), Fsspec(first)
    outcomes = collections.Counter()
    for _ in range(STEPS):
        world.write(world.some_file())
        if world.random.random() < 0.3:
            world.link()
        outcomes[step(world, *faces)] += 1
    assert outcomes["mv", "done"], outcomes
