"""A git repository to install from, and a quick way to build it."""

import os
import shutil
import subprocess
from pathlib import Path

# Stands in for the compiler where the build folder has the same object already.
LAUNCHER = """#!/bin/sh
for word; do
  [ "$last" = -o ] && object=$word
  last=$word
done
target=${{object%%.dir/*}}
case " {afresh} " in *" ${{target##*/}} "*) exec "$@" ;; esac
for built in $(find "{built}/${{target#_deps/*/}}.dir" -name "${{object##*/}}" 2>/dev/null); do
  exec cp "$built" "$object"
done
exec "$@"
"""


def reusing_objects(build_dir: Path, folder: Path, afresh: str = "") -> dict[str, str]:
    """The variables for a build that compiles only the targets `afresh`, and what is new."""
    launcher = folder / "launcher"
    launcher.write_text(LAUNCHER.format(built=build_dir, afresh=afresh))
    launcher.chmod(0o755)
    return {"CMAKE_CXX_COMPILER_LAUNCHER": str(launcher)}


def make_repository(checkout: Path, folder: Path) -> str:
    """Gives the git URL of a copy of the checkout as it is now, committed or not."""
    shutil.copytree(checkout, folder, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=All"]):
        subprocess.run([*git, *words], env={"PATH": os.environ["PATH"]}, check=True)
    return folder.as_uri()
