#!/usr/bin/env python3
"""Checks the rules of the layout, in the checkout or in the folder that is given.

A folder of src/ includes only those before it in src/CMakeLists.txt. Only src/host asks the system
for the time, for randomness or for the environment, so that the rest runs in virtual time. And the
library's users keep to the public API and a few named helpers: they neither know a provider by its
name nor resolve settings. Unit tests are exempt.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*["<]((\w+)/[^">]*)')
COMMENT_OR_TEXT = re.compile(r"""//.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""")
REAL_WORLD = re.compile(
    r"_clock::now\b|\b(?:random_device|sleep_for|sleep_until|environ|RAND_bytes)\b"
    r"|(?<![\w.>])(?:time|clock_gettime|gettimeofday|sleep|usleep|nanosleep"
    r"|rand|random|getrandom|getentropy|arc4random|getenv|secure_getenv)\("
)
BEHIND_THE_API = re.compile(r'\bResolveSettings\b|\bprovider(?:\(\))? *[=!]= *"')
# Folders that use the library as any program would, and the folders and files that each may include
# besides itself.
USERS = {
    "src/transfer": {"base", "async", "config/scheme.h"},
    "src/gateway": {
        "base",
        "async",
        "host/real_loop.h",
        "http/message.h",
        "providers/object_headers.h",  # For the forms of metadata and ETags in headers.
    },
    "cli": {
        "transfer",
        "gateway/gateway.h",
        "sim",
        *(f"base/{name}.h" for name in ("descriptor", "range", "status", "text", "time", "url")),
        # For reading its arguments: URLs, the names of settings, and the files that they name.
        "base/url_secrets.h",
        "config/scheme.h",
        "config/settings_table.h",
        "auth/text_file.h",
        "commit/actions.h",
    },
    "python": {"transfer", "config/scheme.h"},
    "examples": set(),
}
# The disk is real under a virtual loop too: its locks and file times need the system's clock.
# Transfers and the gateway run on the public API, in real time.
MAY_USE_REAL_WORLD = ("src/host", "src/providers/file", "src/transfer", "src/gateway")


def includes_outside(path: Path, ours: set[str], allowed: set[str]) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if match and match[2] in ours and allowed.isdisjoint(match.groups()):
            yield f"{path}:{number}: this folder may not include {match[1]}"


def ways_round_the_api(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if BEHIND_THE_API.search(line):
            yield f"{path}:{number}: ask the open store's traits() instead"


def real_world_uses(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := REAL_WORLD.search(COMMENT_OR_TEXT.sub("", line)):
            yield f"{path}:{number}: only src/host may use {match[0]}; ask the Loop or the Host"


def sources(folder: Path) -> list[Path]:
    files = sorted([*folder.rglob("*.h"), *folder.rglob("*.cc")])
    return [file for file in files if not file.stem.endswith(("_test", "_testing"))]


def violations(root: Path) -> Iterator[str]:
    order = re.findall(r"^tidegate_module\((\w+)", (root / "src/CMakeLists.txt").read_text(), re.M)
    present = {folder.name for folder in (root / "src").iterdir() if folder.is_dir()}
    everything = present | {"sim", "cli", "tests"}
    allowed = {f"src/{name}": set(order[:place]) for place, name in enumerate(order)}
    allowed |= USERS | {"include": set()}
    for name in sorted(present):
        if f"src/{name}" not in allowed:
            yield f"src/{name}: give this folder its place in src/CMakeLists.txt"
    for folder, earlier in allowed.items():
        for path in sources(root / folder):
            yield from includes_outside(path, everything, earlier | {Path(folder).name})
            if folder in USERS:
                yield from ways_round_the_api(path)
            exempt = any(path.is_relative_to(root / place) for place in MAY_USE_REAL_WORLD)
            if folder.startswith("src/") and not exempt:
                yield from real_world_uses(path)


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    print(*(f"{line}\n" for line in found), sep="", end="")
    sys.exit(1 if found else 0)
