"""A program outside the checkout uses the library in each way that it is shipped."""

import os
import random
import shutil
import subprocess

import pytest

from conftest import ROOT, Command, require_program
from repository import make_repository, reusing_objects

CONTENT = random.Random(1).randbytes(9 << 20)  # More than one part.


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(project, *definitions):
    """Gives the program."""
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *definitions)
    run("cmake", "--build", project / "build", "--parallel", str(os.cpu_count()))
    return project / "build/copy_file"


def new_example(folder):
    return shutil.copytree(ROOT / "examples/copy_file", folder)


@pytest.fixture
def check_copies(tidegate, tmp_path):
    def check(program, *verb):
        (tmp_path / "from").write_bytes(CONTENT)
        command = Command(program, tidegate.home, tmp_path, tidegate.env)
        command.run(*verb, "from", f"file://{tmp_path}/to")
        assert (tmp_path / "to").read_bytes() == CONTENT
        (tmp_path / "to").unlink()
        assert "missing" in command.run(*verb, "missing", "to", status=1).stderr
        assert not (tmp_path / "to").exists()

    return check


@pytest.fixture
def repository(tmp_path):
    require_program("git")
    return make_repository(ROOT, tmp_path / "repository")


def test_the_installed_package(build_dir, tmp_path, check_copies):
    run("cmake", "--install", build_dir, "--prefix", tmp_path / "staged")
    prefix = (tmp_path / "staged").rename(tmp_path / "moved")
    check_copies(build(new_example(tmp_path / "app"), f"-DCMAKE_PREFIX_PATH={prefix}"))
    check_copies(prefix / "bin/tidegate", "cp")
    assert (prefix / "share/bash-completion/completions/tidegate").exists()
    assert (prefix / "share/zsh/site-functions/_tidegate").exists()
    assert (prefix / "share/fish/vendor_completions.d/tidegate.fish").exists()
    catalog = shutil.copytree(ROOT / "examples/rest_catalog", tmp_path / "catalog")
    assert build(catalog, f"-DCMAKE_PREFIX_PATH={prefix}").with_name("rest_catalog").exists()


def test_the_readme_example(build_dir, tmp_path):
    run("cmake", "--install", build_dir, "--prefix", tmp_path / "prefix")
    project = new_example(tmp_path / "app")
    example = (ROOT / "README.md").read_text().split("```cpp\n")[1].split("```")[0]
    (project / "copy_file.cc").write_text(example)
    assert run(build(project, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")) == "mine\n"


def test_fetch_content_then_a_shared_library(repository, build_dir, tmp_path, check_copies):
    # Two folders show what the parent's settings do to the library's sources.
    quick = reusing_objects(build_dir, tmp_path, afresh="tidegate_base tidegate_async")
    project = new_example(tmp_path / "app")
    # A parent with an older standard, and with a header named like one of the library's own.
    (project / "base").mkdir()
    (project / "base/status.h").write_text("#error the parent's header\n")
    (project / "parent.cmake").write_text("set(CMAKE_CXX_STANDARD 17)\ninclude_directories(.)\n")
    program = build(
        project,
        f"-DTIDEGATE_GIT_URL={repository}",
        *(f"-D{name}={value}" for name, value in quick.items()),
        f"-DCMAKE_PROJECT_copy_file_INCLUDE={project / 'parent.cmake'}",
        *(f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Boost", "CLI11", "GTest")),
    )
    check_copies(program)
    fetched = project / "build/_deps/tidegate-build"
    assert {path.name for path in fetched.iterdir() if path.is_dir()} == {"CMakeFiles", "src"}
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (project / "build/CMakeCache.txt").read_text()
    prefix = tmp_path / "prefix"
    run("cmake", "--install", project / "build", "--prefix", prefix)
    assert not prefix.exists()

    # The objects are the same, so this only links.
    build(project, "-DBUILD_SHARED_LIBS=ON", "-DTIDEGATE_INSTALL=ON")
    run("cmake", "--install", project / "build", "--prefix", prefix)
    shutil.rmtree(project)
    assert list(prefix.rglob("libtidegate.so.*")) and not list(prefix.rglob("*.a"))
    without_curl = "-DCMAKE_DISABLE_FIND_PACKAGE_CURL=ON"
    check_copies(build(new_example(project), f"-DCMAKE_PREFIX_PATH={prefix}", without_curl))


def test_the_deb(build_dir, tmp_path, check_copies):
    require_program("dpkg-shlibdeps", "the .deb is built on Debian, with dpkg-dev")
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", tmp_path)
    [deb] = tmp_path.glob("tidegate_*.deb")
    depends = {need.split()[0] for need in run("dpkg-deb", "--field", deb, "Depends").split(",")}
    libraries = ("libcurl4", "libnghttp2", "libssl3", "libuv1", "libfmt", "libpugixml")
    for stem in (*libraries, "ca-certificates"):
        assert any(name.startswith(stem) for name in depends), depends

    root = tmp_path / "root"
    run("dpkg-deb", "--extract", deb, root)
    check_copies(root / "usr/bin/tidegate", "cp")
    check_copies(build(new_example(tmp_path / "app"), f"-DCMAKE_PREFIX_PATH={root / 'usr'}"))
