"""Fixtures for the tests that run the built command.

    def test_copy(tidegate, bucket, tmp_path):
        tidegate.run("cp", tmp_path / "a", bucket.url("a"), endpoint=bucket.endpoint)
        assert bucket.read("a") == ...

To run some by hand: `pytest tests/e2e/test_network.py --build-dir build/release`.
"""

import contextlib
import importlib.util
import itertools
import os
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

import servers
from s3_wire import Wire

ROOT = Path(__file__).resolve().parents[2]
FROM_CONDA = "install micromamba, mamba or conda, then run `make test` again"
# A test that uses one of these is marked `servers`.
SERVER_FIXTURES = {"azure_sdk", "azurite", "boto3", "lancedb", "minio", "nginx", "tinyproxy"}


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        default=os.environ.get("TIDEGATE_TEST_BUILD_DIR", ROOT / "build/release"),
        help="the folder that holds the built command",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.servers)


def fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure under CI=true: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_skip_in_ci((yield).get_result())


def pytest_sessionfinish(session, exitstatus):
    # ctest runs each file by itself, and `-m` may leave nothing of one.
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and session.config.option.markexpr:
        session.exitstatus = pytest.ExitCode.OK


def require_program(name, remedy="run `scripts/setup test`"):
    if servers.find_program(name) is None:
        pytest.skip(f"needs {name}: {remedy}")


@dataclass
class Command:
    """The built command. `env` is all of its environment, and a test may change it.

    `endpoint` replaces AWS_ENDPOINT_URL, which is otherwise a closed port. The `env` of a call
    adds variables, and removes those that it sets to None.
    """

    path: Path
    home: Path
    cwd: Path
    env: dict

    def _options(self, endpoint, env, options):
        merged = self.env | ({"AWS_ENDPOINT_URL": endpoint} if endpoint else {}) | (env or {})
        variables = {name: str(value) for name, value in merged.items() if value is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        stdin = {} if options.get("input") is not None else {"stdin": subprocess.DEVNULL}
        return {"env": variables, "cwd": self.cwd} | pipes | stdin | options

    def run(self, *arguments, status=0, endpoint=None, env=None, timeout=120, text=True, **options):
        """Runs it to its end, and checks its exit status unless `status` is None.

        Other options, such as `input`, are those of subprocess.run. With `text=False`, input and
        stdout are bytes; stderr is always text.
        """
        if text and isinstance(options.get("input"), str):
            options["input"] = options["input"].encode()
        command = [self.path, *map(str, arguments)]
        done = subprocess.run(command, timeout=timeout, **self._options(endpoint, env, options))
        done.stderr = (done.stderr or b"").decode(errors="surrogateescape")
        if text and done.stdout is not None:
            done.stdout = done.stdout.decode(errors="surrogateescape")
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
        return done

    @contextlib.contextmanager
    def start(self, *arguments, endpoint=None, env=None, **options):
        """Gives a subprocess.Popen, and kills it afterwards if it is still running."""
        command = [self.path, *map(str, arguments)]
        with subprocess.Popen(command, **self._options(endpoint, env, options)) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    return Path(pytestconfig.getoption("--build-dir")).resolve()


@pytest.fixture(scope="session")
def dead_endpoint():
    """An endpoint that refuses connections."""
    with servers.closed_port() as port:
        yield servers.Server(port).endpoint


@pytest.fixture
def tidegate(build_dir, dead_endpoint, tmp_path, tmp_path_factory):
    """Runs in `tmp_path`, with an empty home, the test keys and no way to a cloud."""
    home = tmp_path_factory.mktemp("home")
    env = servers.client_environment(home, dead_endpoint)
    return Command(build_dir / "tidegate", home, tmp_path, env)


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts one of servers.py's servers in a new folder, until the test ends."""
    numbers = itertools.count()
    folder = tmp_path_factory.mktemp("servers")
    with contextlib.ExitStack() as stack:
        yield lambda server, *arguments, **options: stack.enter_context(
            server(folder / str(next(numbers)), *arguments, **options)
        )


@pytest.fixture
def start_model_store(start_server, build_dir):
    """Starts `tidegate simulate --serve` with further arguments."""
    return lambda *arguments: start_server(servers.model_store, build_dir / "tidegate", *arguments)


@pytest.fixture
def start_gateway(start_server, build_dir):
    """Starts `tidegate serve`: `start_gateway(minio, "--bucket", "lake=s3://bucket/prefix")`."""
    return lambda upstream, *arguments, **options: start_server(
        servers.gateway, build_dir / "tidegate", upstream, *arguments, **options
    )


@pytest.fixture(scope="module")
def wire(build_dir, tmp_path_factory):
    """A gateway with little memory. Its buckets are `s3` and `gcs`, on models, and `disk`."""
    folder = tmp_path_factory.mktemp("gateway")
    tidegate = build_dir / "tidegate"
    with contextlib.ExitStack() as stack:
        s3 = stack.enter_context(servers.model_store(folder / "s3", tidegate))
        gcs = stack.enter_context(servers.model_store(folder / "gcs", tidegate, "--dialect", "gcs"))
        buckets = ("s3=s3://bucket/inner", "gcs=gs://bucket/inner", f"disk=file://{folder}/disk")
        arguments = [word for bucket in buckets for word in ("--bucket", bucket)]
        arguments += ["-o", "part_size=5MiB", "-o", "max_buffer_bytes=6MiB"]
        env = {"STORAGE_EMULATOR_HOST": gcs.endpoint}
        gateway = servers.gateway(folder, tidegate, s3, *arguments, env=env)
        yield Wire(stack.enter_context(gateway).port)


@pytest.fixture(params=["s3", "gcs", "disk"])
def place(request):
    """A new folder in each bucket of `wire`, as /BUCKET/FOLDER."""
    return f"/{request.param}/{uuid.uuid4().hex}"


@pytest.fixture
def path():
    """A new key in the bucket `s3` of `wire`."""
    return f"/s3/{uuid.uuid4().hex}"


@pytest.fixture
def model_store(start_model_store):
    """A fresh model store with its defaults. Use its `endpoint`."""
    return start_model_store()


@pytest.fixture(scope="session")
def boto3():
    """The module. A test that imports boto3 or botocore asks for this first."""
    if importlib.util.find_spec("boto3") is None:
        pytest.skip(f"needs boto3: {FROM_CONDA}")
    return importlib.import_module("boto3")


@pytest.fixture(scope="session")
def s3_client(boto3):
    """Makes a boto3 client for an endpoint."""
    return servers.s3_client


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    require_program("minio", FROM_CONDA)
    with servers.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(minio, s3_client):
    """A boto3 client of MinIO."""
    return s3_client(minio.endpoint)


@dataclass
class Bucket:
    name: str
    endpoint: str
    s3: object

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def read(self, key):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, key, data):
        self.s3.put_object(Bucket=self.name, Key=key, Body=data)

    def keys(self):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


@pytest.fixture
def bucket(minio, s3):
    """A new, empty bucket on MinIO."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    return Bucket(name, minio.endpoint, s3)


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    if servers.find_azurite() is None:
        pytest.skip(f"needs Azurite: install Node and npm, or else {FROM_CONDA}")
    with servers.azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="session")
def azure_sdk():
    """The module azure.storage.blob."""
    return pytest.importorskip(
        "azure.storage.blob", reason=f"needs azure-storage-blob: {FROM_CONDA}"
    )


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    require_program("openssl")
    return servers.make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def nginx(start_server):
    """Starts nginx: `nginx(minio, writes=servers.Limit(rate=300, burst=30))`."""
    require_program("nginx")
    return lambda upstream, **options: start_server(servers.nginx, upstream, **options)


@pytest.fixture
def tinyproxy(start_server):
    """Starts a proxy: `tinyproxy(login=("user", "password"))`."""
    require_program("tinyproxy")
    return lambda **options: start_server(servers.tinyproxy, **options)
