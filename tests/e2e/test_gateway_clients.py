"""Unmodified clients under `tidegate run`, on MinIO, Azurite and the GCS model.

A client starts once, and finds each store as a bucket. What it wrote is then read from the store
itself, with the vendor's own library.
"""

import io
import json
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import credential_mocks
import servers
from azure_support import connection_string
from client_jobs import ODD_KEY, digest
from conftest import FROM_CONDA, ROOT
from test_gcs import google_bucket

HERE = Path(__file__).parent
JOBS = HERE / "client_jobs.py"
STORES = ("minio", "azurite", "gcs")
# Two parts for boto3 and the CLI, which cut at 8 MiB, and for pyarrow, which cuts at 10.
LARGE = random.Random(1).randbytes((11 << 20) + 77)
ROWS = [{"id": n, "part": "abc"[n % 3], "text": f"row {n}"} for n in range(300)]


def installed(path):
    if not (ROOT / ".cache" / path).exists():
        pytest.skip(f"needs .cache/{path}: {FROM_CONDA}")
    return ROOT / ".cache" / path


@pytest.fixture(scope="module")
def parquet():
    return pytest.importorskip("pyarrow.parquet", reason=FROM_CONDA)


@pytest.fixture(scope="module")
def gcs(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcs")
    with servers.model_store(folder, build_dir / "tidegate", "--dialect", "gcs") as server:
        yield server


@pytest.fixture(autouse=True)
def inputs(tmp_path, parquet):
    import pyarrow

    (tmp_path / "large.bin").write_bytes(LARGE)
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "rows.parquet")


class Stores:
    """An empty place on each store, and `tidegate run` with a bucket for each."""

    def __init__(self, tidegate, bucket, azurite, azure_sdk, gcs):
        self.tidegate = tidegate
        self.minio = bucket
        self.azurite = azure_sdk.ContainerClient.from_connection_string(
            connection_string(azurite), bucket.name, retry_total=0, use_env_settings=False
        )
        self.azurite.create_container()
        self.gcs = google_bucket(gcs)
        self.gcs_prefix = f"{uuid.uuid4().hex}/"
        self.env = {
            "AWS_ENDPOINT_URL": None,
            "AWS_ENDPOINT_URL_S3": bucket.endpoint,
            "AZURE_STORAGE_CONNECTION_STRING": connection_string(azurite),
            "STORAGE_EMULATOR_HOST": f"127.0.0.1:{gcs.port}",
        }
        self.flags = [
            f"--bucket=minio=s3://{bucket.name}",
            f"--bucket=azurite=az://{bucket.name}",
            f"--bucket=gcs=gs://bucket/{self.gcs_prefix}",
        ]

    def run(self, *command, env=None, **options):
        """Gives the command's output. Its last arguments are the buckets."""
        arguments = ["run", *self.flags, "--", *command, *STORES]
        return self.tidegate.run(*arguments, env=self.env | (env or {}), **options).stdout

    def objects(self, store):
        """Their bytes by key, without the markers of folders."""
        if store == "minio":
            found = {key: self.minio.read(key) for key in self.minio.keys()}  # noqa: SIM118
        elif store == "azurite":
            names = self.azurite.list_blob_names()
            found = {name: self.azurite.download_blob(name).readall() for name in names}
        else:
            found = {
                blob.name.removeprefix(self.gcs_prefix): blob.download_as_bytes()
                for blob in self.gcs.list_blobs(prefix=self.gcs_prefix)
            }
        return {key: data for key, data in found.items() if key and not key.endswith("/")}

    def digests(self, store):
        return digests(self.objects(store))

    def parts_on_minio(self, key):
        etag = self.minio.s3.head_object(Bucket=self.minio.name, Key=key)["ETag"]
        return int(etag.strip('"').partition("-")[2] or 0)


@pytest.fixture
def stores(tidegate, bucket, azurite, azure_sdk, gcs):
    return Stores(tidegate, bucket, azurite, azure_sdk, gcs)


def digests(objects):
    return {key: digest(data) for key, data in objects.items()}


def on_each(result):
    return dict.fromkeys(STORES, result)


def rows_in(objects, parquet):
    """Those of all Parquet files, with the column that a folder `part=VALUE` stands for."""
    rows = []
    for key, data in objects.items():
        if key.endswith(".parquet"):
            partition = dict(name.split("=") for name in key.split("/") if "=" in name)
            rows += [
                row | partition for row in parquet.ParquetFile(io.BytesIO(data)).read().to_pylist()
            ]
    return sorted(rows, key=lambda row: row["id"])


BOTO3_READS = {
    "large": digest(LARGE),
    "copy": ["small", "text/csv", {"by": "job"}],
    "keys": ["copy", "large", ODD_KEY],
    "presigned": "small",
}
BOTO3_LEAVES = digests({"copy": b"small", "large": LARGE, ODD_KEY: b"small"})


def test_boto3(stores):
    assert json.loads(stores.run(sys.executable, JOBS, "boto3")) == on_each(BOTO3_READS)
    for store in STORES:
        assert stores.digests(store) == BOTO3_LEAVES, store
    assert stores.parts_on_minio("large") == 2


def test_boto3_over_tls_where_it_sends_trailers(stores, start_gateway, minio, certificates):
    tls = ["--tls-cert", str(certificates.certificate), "--tls-key", str(certificates.key)]
    upstreams = {name: value for name, value in stores.env.items() if value}
    gateway = start_gateway(minio, *stores.flags, *tls, env=upstreams)
    assert gateway.scheme == "https"
    trust = dict.fromkeys(("AWS_CA_BUNDLE", "SSL_CERT_FILE"), str(certificates.authority))
    output = subprocess.check_output(
        [sys.executable, JOBS, "boto3", *STORES],
        env=gateway.env | trust,
        cwd=stores.tidegate.cwd,
        timeout=120,
    )
    assert json.loads(output) == on_each(BOTO3_READS)
    for store in STORES:
        assert stores.digests(store) == BOTO3_LEAVES, store


def test_aws_cli(stores, tmp_path):
    files = {"large": LARGE, "empty": b"", ODD_KEY: b"small"}
    for name, data in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(data)
    script = """for bucket; do
        "$0" s3 sync up "s3://$bucket/first"
        "$0" s3 mv --recursive "s3://$bucket/first" "s3://$bucket/second"
        "$0" s3 sync "s3://$bucket/second" "down/$bucket"
    done"""
    stores.run("sh", "-ec", script, installed("clients/bin/aws"))

    for store in STORES:
        down = tmp_path / "down" / store
        read = {str(p.relative_to(down)): p.read_bytes() for p in down.rglob("*") if p.is_file()}
        assert digests(read) == digests(files), store
        assert stores.digests(store) == {f"second/{k}": v for k, v in digests(files).items()}, store
    assert stores.parts_on_minio("second/large") == 2


def test_pyarrow(stores, parquet):
    top = {"large": "File", "table": "Directory"}
    expected = {"large": digest(LARGE), "rows": ROWS, "top": top}
    assert json.loads(stores.run(sys.executable, JOBS, "pyarrow")) == on_each(expected)
    for store in STORES:
        objects = stores.objects(store)
        assert set(objects) == {"large", *(f"table/part={p}/part-0.parquet" for p in "abc")}, store
        assert digest(objects["large"]) == digest(LARGE), store
        assert rows_in(objects, parquet) == ROWS, store


def test_polars(stores, parquet):
    assert json.loads(stores.run(sys.executable, JOBS, "polars")) == on_each({"rows": ROWS})
    for store in STORES:
        objects = stores.objects(store)
        assert set(objects) == {"table/head.parquet", "table/rest.parquet"}, store
        assert rows_in(objects, parquet) == ROWS, store


def test_duckdb(stores, parquet):
    output = stores.run(installed("clients/bin/python"), JOBS, "duckdb")
    assert json.loads(output) == on_each({"rows": ROWS, "count": [[len(ROWS)]]})
    for store in STORES:
        objects = stores.objects(store)
        assert objects["n.csv"] == b"n\n300\n", store
        assert rows_in(objects, parquet) == ROWS, store


def test_pyiceberg(stores, parquet):
    output = stores.run(installed("clients/bin/python"), JOBS, "pyiceberg")
    assert json.loads(output) == on_each({"rows": ROWS, "at_first": 100})
    for store in STORES:
        objects = stores.objects(store)
        assert rows_in(objects, parquet) == ROWS, store
        newest = json.loads(objects[max(key for key in objects if key.endswith(".metadata.json"))])
        assert [s["summary"]["total-records"] for s in newest["snapshots"]] == ["100", "300"], store


def test_lancedb(stores, tmp_path):
    node = shutil.which("node", path=ROOT / ".cache/node/bin") or shutil.which("node")
    env = {"NODE_PATH": installed("lancedb/node_modules")}
    output = stores.run(node, HERE / "lancedb_job.js", env=env, input=json.dumps(ROWS))
    assert json.loads(output) == on_each({"tables": ["table"], "rows": ROWS})

    # Only Lance reads its files, so it gets a copy of each store's on the disk.
    for store in STORES:
        for key, data in stores.objects(store).items():
            (tmp_path / store / key).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / store / key).write_bytes(data)
    command = [node, HERE / "lancedb_job.js", "--read-folders", *STORES]
    local = subprocess.check_output(command, env=env, cwd=tmp_path, timeout=120)
    assert json.loads(local) == json.loads(output)


OTHER_SERVICE_JOB = """
import sys
import boto3

boto3.client("s3").put_object(Bucket=sys.argv[1], Key="key", Body=b"data")
for session in boto3.Session(), *(boto3.Session(profile_name=p) for p in ("default", "role")):
    session.client("sts").get_session_token()
"""


def test_an_explicit_profile_reaches_other_services_with_its_own_keys(tidegate, bucket):
    (tidegate.home / ".aws").mkdir()
    (tidegate.home / ".aws/config").write_text(
        "[default]\naws_access_key_id = own\naws_secret_access_key = secret\n[profile role]\n"
    )
    cloud = credential_mocks.Cloud()
    with credential_mocks.serve(cloud.answer) as endpoint:
        env = {
            "AWS_ENDPOINT_URL": None,
            "AWS_ENDPOINT_URL_STS": endpoint,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{endpoint}/container",
        }
        job = [sys.executable, "-c", OTHER_SERVICE_JOB, bucket.name]
        tidegate.run("run", "--endpoint-url", bucket.endpoint, "--", *job, env=env)

    assert bucket.read("key") == b"data"
    plain, of_file, of_role = (r.key_id for r in cloud.token_requests if r.method == "POST")
    assert plain not in (servers.ACCESS_KEY, "own")
    assert of_file == "own"
    assert of_role.startswith("issued-")
