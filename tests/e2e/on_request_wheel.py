"""The self-contained wheel, in a root that has only Python and what manylinux promises.

`make wheel` runs these at its end, with the Python that the wheel is for.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import servers

WHEELS = Path(__file__).resolve().parents[2] / "build/wheel/out"
PROMISED = r"ld-linux[-\w]*|lib(c|m|dl|rt|util|pthread|resolv|z|gcc_s|stdc\+\+)"
RED_HAT = "/etc/pki/tls/certs/ca-bundle.crt"
LAYOUTS = {
    "Debian": "/etc/ssl/certs/ca-certificates.crt",
    "Red Hat": RED_HAT,
    "SUSE": "/etc/ssl/ca-bundle.pem",
    "Arch": "/etc/ssl/cert.pem",
}

THROUGH_PYTHON = """
import ssl, tidegate
ssl.create_default_context()
tidegate.open("s3://bucket").put("direct", b"data")
with tidegate.gateway() as gateway:
    names = ("aws_endpoint", "aws_access_key_id", "aws_secret_access_key")
    settings = {name: gateway.storage_options[name] for name in names}
    print(tidegate.open("s3://bucket", settings).get("direct").decode())
"""

BESIDE_OTHER_COPIES = """
import ctypes, ssl
for name in ("libcurl.so.4", "libssl.so.3", "libuv.so.1"):
    ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
import tidegate
tidegate.open("s3://bucket").put("beside", b"data")
"""


def promised_libraries():
    """The arguments with which bubblewrap brings them in."""
    listing = subprocess.check_output(["/sbin/ldconfig", "--print-cache"], text=True)
    paths = [path for path, _ in re.findall(rf"=> (\S*/(?:{PROMISED})\.so\.\d+)\n", listing)]
    paths += map(str, Path("/").glob("lib*/ld-linux*"))
    return [word for path in sorted(set(paths)) for word in ("--ro-bind", path, path)]


class CleanRoot:
    """A fresh virtual environment with one wheel in it."""

    def __init__(self, home, wheel):
        self.home = home
        self.bin = home / "venv/bin"
        self.endpoint = "http://127.0.0.1:1"
        shutil.copy(wheel, home)
        self.run(sys.executable, "-m", "venv", "venv")
        self.run("pip", "install", "--no-index", wheel.name)

    def run(self, *command, roots=None, env=None, stdin=b"", status=0):
        """`roots` maps paths in the root to the files that are there."""
        words = [Path(sys.prefix, "bin/bwrap"), "--die-with-parent", "--unshare-pid"]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", *promised_libraries()]
        words += ["--ro-bind", sys.prefix, sys.prefix, "--bind", self.home, self.home]
        for path, file in (roots or {}).items():
            words += ["--ro-bind", file, path]
        variables = servers.client_environment(self.home, self.endpoint) | {"PATH": self.bin}
        done = subprocess.run(
            [*words, "--chdir", self.home, *command],
            env=variables | (env or {}),
            input=stdin,
            capture_output=True,
            timeout=120,
        )
        assert done.returncode == status, done.stderr.decode()
        return done


@pytest.fixture(scope="module")
def wheel():
    [path] = WHEELS.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return servers.make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def root(wheel, certificates, tmp_path_factory):
    """Its S3 is nginx with TLS, before the model store."""
    root = CleanRoot(tmp_path_factory.mktemp("home"), wheel)
    folder = tmp_path_factory.mktemp("servers")
    with (
        servers.model_store(folder, root.bin / "tidegate") as store,
        servers.nginx(folder, store, tls=certificates) as front,
    ):
        root.endpoint = front.endpoint
        yield root


def test_the_root_is_too_bare_for_a_wheel_that_is_not_bundled(tmp_path):
    [plain] = WHEELS.glob("plain/*.whl")
    root = CleanRoot(tmp_path, plain)
    assert b"cannot open shared object" in root.run("tidegate", "--version", status=127).stderr
    assert b"cannot open shared" in root.run("python", "-c", "import tidegate", status=1).stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_command_finds_the_roots(root, certificates, layout):
    roots = {LAYOUTS[layout]: certificates.authority}
    data = os.urandom(1 << 20)
    root.run("tidegate", "cp", "-", f"s3://bucket/{layout}", roots=roots, stdin=data)
    assert root.run("tidegate", "cat", f"s3://bucket/{layout}", roots=roots).stdout == data


def test_the_package_and_its_gateway_find_the_roots(root, certificates):
    done = root.run("python", "-c", THROUGH_PYTHON, roots={RED_HAT: certificates.authority})
    assert done.stdout == b"data\n"


def test_named_roots_beat_the_systems(root, certificates, tmp_path):
    ours, other = certificates.authority, servers.make_certificates(tmp_path).authority
    put = ("tidegate", "cp", "-", "s3://bucket/named")
    for words, env in ((["-o", "ca_bundle=/named"], {}), ([], {"SSL_CERT_FILE": "/named"})):
        root.run(*put, *words, env=env, roots={RED_HAT: other, "/named": ours})
        done = root.run(*put, *words, env=env, roots={RED_HAT: ours, "/named": other}, status=1)
        assert b"certificate is not trusted" in done.stderr


def test_with_no_roots_only_tls_fails_and_says_what_to_do(root, tmp_path):
    done = root.run("tidegate", "ls", "s3://bucket", status=1)
    assert b"install the package ca-certificates, or set `ca_bundle`" in done.stderr
    put = ("tidegate", "cp", "-", "s3://bucket/unchecked")
    root.run(*put, "-o", "allow_invalid_certificates=true")
    with servers.model_store(tmp_path, root.bin / "tidegate") as plain:
        root.run(*put, env={"AWS_ENDPOINT_URL": plain.endpoint})


def test_no_call_crosses_between_the_wheels_libraries_and_other_copies(root, certificates):
    """This one runs outside the root, where the system's copies are."""
    env = servers.client_environment(root.home, root.endpoint)
    env |= {"SSL_CERT_FILE": certificates.authority, "LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}
    command = [root.bin / "python", "-c", BESIDE_OTHER_COPIES]
    log = subprocess.run(command, env=env, check=True, capture_output=True, text=True).stderr
    bindings = set(re.findall(r"binding file (\S+) \[0\] to (\S+) \[0\]", log))
    crossings = {
        (caller, callee)
        for caller, callee in bindings
        if re.search(r"/lib(crypto|ssl|curl|nghttp2|uv)\b", callee)
        and ("/site-packages/tidegate" in caller) != ("/site-packages/tidegate" in callee)
    }
    assert any("/_native." in caller and "/libcurl-" in callee for caller, callee in bindings)
    assert not crossings


def test_every_bundled_package_has_its_licence(wheel):
    files = {Path(name).name: name for name in zipfile.ZipFile(wheel).namelist()}
    listed = json.loads(zipfile.ZipFile(wheel).read(files["auditwheel.cdx.json"]))["components"]
    packages = {component["name"] for component in listed} - {"tidegate"}
    assert "libcurl4" in packages
    assert {f"{package}.txt" for package in packages} | {"LGPL-3", "nanobind.txt"} <= files.keys()
