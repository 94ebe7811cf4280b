"""`bundle_wheel.py WHEEL FOLDER` writes a self-contained copy of the wheel into the folder.

auditwheel copies the system's libraries into it. This then gives their symbols names of their own,
and adds their licences. `make wheel` runs it with the Python beside which the tools are installed.
"""

import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# auditwheel renames only files. A library that the process has loaded with RTLD_GLOBAL, or that
# Python itself links, would still answer the calls that are meant for these.
PRIVATE_LIBRARIES = ("libcrypto", "libssl", "libcurl", "libnghttp2", "libuv")
PREFIX = "tidegate_"
# A header of each system library that is compiled in, and so has no file in the wheel.
HEADERS = ("CLI/CLI.hpp", "boost/beast.hpp", "nlohmann/json.hpp", "protozero/pbf_reader.hpp")
NOTICE = """\
This wheel holds code from the packages below, and from nanobind. Their licences are in this folder.
The shared libraries are in tidegate.libs/, where you may replace them. Only the names of their
files and symbols, and their search paths, were changed. On the distribution that built the wheel,
{distribution}, `apt-get source PACKAGE=VERSION` gives a package's source.

{packages}"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def rename_symbols(tree: Path, names_file: Path) -> None:
    names: set[str] = set()
    for stem in PRIVATE_LIBRARIES:
        [library] = tree.glob(f"tidegate.libs/{stem}-*")
        for line in run("nm", "--dynamic", "--defined-only", library).splitlines():
            _, kind, name = line.split()
            if kind != "A":  # That is the name of a symbol version.
                names.add(name.partition("@")[0])
    names_file.write_text("".join(f"{name} {PREFIX}{name}\n" for name in sorted(names)))
    for pattern in ("tidegate.libs/*", "tidegate/_native.*.so", "tidegate/tidegate"):
        for file in tree.glob(pattern):
            run("patchelf", "--rename-dynamic-symbols", names_file, file)


def package_of(pattern: str) -> str:
    """The Debian package that has such a file."""
    [package] = {line.partition(":")[0] for line in run("dpkg", "--search", pattern).splitlines()}
    return package


def add_licences(tree: Path) -> None:
    [metadata] = tree.glob("*.dist-info")
    folder = metadata / "licenses/bundled"
    folder.mkdir(parents=True)
    # auditwheel has put a hash into each name.
    libraries = [re.sub(r"-[0-9a-f]{8}\.", ".", f.name) for f in tree.glob("tidegate.libs/*")]
    patterns = [f"*/{name}" for name in libraries] + [f"/usr/include/{name}" for name in HEADERS]
    packages = sorted({package_of(pattern) for pattern in patterns})
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.txt").write_bytes(text)
    # Debian's files refer to these for the full text of the GPL, the LGPL and others.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")

    nanobind = importlib.metadata.distribution("nanobind")
    # Its hash map has its licence only in its first comment.
    header = nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h").read_text()
    (folder / "robin-map.txt").write_text(header.partition("#ifndef")[0])
    [licence] = [file for file in nanobind.files or [] if file.name == "LICENSE"]
    (folder / "nanobind.txt").write_text(licence.read_text())

    versions = run("dpkg-query", "--show", "--showformat=${Package}=${Version}\n", *packages)
    distribution = platform.freedesktop_os_release()["PRETTY_NAME"]
    (folder / "README.txt").write_text(NOTICE.format(distribution=distribution, packages=versions))


def main(plain: str, destination: str) -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        run("auditwheel", "repair", "--zip-compression-level=0", "--wheel-dir", work, plain)
        [repaired] = work.glob("*.whl")
        run("wheel", "unpack", "--dest", work / "unpacked", repaired)
        [tree] = (work / "unpacked").iterdir()
        rename_symbols(tree, work / "names")
        add_licences(tree)
        run("wheel", "pack", "--dest-dir", destination, tree)


if __name__ == "__main__":
    main(*sys.argv[1:])
