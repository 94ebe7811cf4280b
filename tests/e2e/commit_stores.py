"""The stores that writers race on. Each gives a new table, behind nginx to count the requests."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import servers
from azure_support import connection_string
from canned_store import Asked, Reply, canned_store, relay
from commit_race import COMMIT_NAME, Table


@dataclass(frozen=True)
class Arena:
    table: Table
    front: servers.Nginx | None

    def requests(self) -> list[servers.LoggedRequest]:
        return self.front.requests() if self.front else []


def _arena(
    folder: Path, tidegate: Path, url: str, front: servers.Nginx | None, **variables: str
) -> Arena:
    env = servers.client_environment(folder, front.endpoint if front else "") | variables
    table = Table(tidegate, url, {name: value for name, value in env.items() if value})
    table.create()
    return Arena(table, front)


@contextlib.contextmanager
def on_minio(
    folder: Path, tidegate: Path, minio: servers.Server, limited: bool = True
) -> Iterator[Arena]:
    """If `limited`, nginx allows one write a second to each key, and answers 429 to the rest."""
    bucket = f"race-{uuid.uuid4().hex[:12]}"
    servers.s3_client(minio.endpoint).create_bucket(Bucket=bucket)
    limit = servers.Limit(rate=1, burst=0, per_key=True) if limited else None
    with servers.nginx(
        folder, minio, writes=limit, status=429, underscores_in_headers=True
    ) as front:
        yield _arena(folder, tidegate, f"s3://{bucket}/table", front)


@contextlib.contextmanager
def on_gcs_model(folder: Path, tidegate: Path) -> Iterator[Arena]:
    """The model itself allows one write a second to each name, and refuses in GCS's words."""
    with (
        servers.model_store(folder, tidegate, "--dialect", "gcs", "--one-write-per-second") as gcs,
        servers.nginx(folder, gcs) as front,
    ):
        host = f"127.0.0.1:{front.port}"
        yield _arena(folder, tidegate, "gs://bucket/table", front, STORAGE_EMULATOR_HOST=host)


@contextlib.contextmanager
def on_azurite(folder: Path, tidegate: Path, azurite: servers.Server) -> Iterator[Arena]:
    from azure.storage.blob import ContainerClient

    container = f"race-{uuid.uuid4().hex[:12]}"
    ContainerClient.from_connection_string(
        connection_string(azurite), container, retry_total=0, use_env_settings=False
    ).create_container()
    with servers.nginx(folder, azurite, underscores_in_headers=True) as front:
        variables = {"AZURE_STORAGE_CONNECTION_STRING": connection_string(front)}
        yield _arena(folder, tidegate, f"az://{container}/table", front, **variables)


@contextlib.contextmanager
def on_disk(folder: Path, tidegate: Path) -> Iterator[Arena]:
    folder.mkdir(parents=True, exist_ok=True)
    yield _arena(folder, tidegate, f"file://{folder}/table", None)


@contextlib.contextmanager
def through_gateway(
    folder: Path, table: Table, *arguments: str
) -> Iterator[tuple[Table, servers.Gateway]]:
    """The same table, as the clients of a gateway see it. A bucket that is not on S3 is mapped."""
    url = table.url
    if not url.startswith("s3://"):
        bucket, _, name = url.rpartition("/")
        url, arguments = f"s3://lake/{name}", (*arguments, "--bucket", f"lake={bucket}")
    with (
        servers.closed_port() as port,  # The table's own variables lead to its store.
        servers.gateway(
            folder, table.tidegate, servers.Server(port), *arguments, env=table.env
        ) as gateway,
    ):
        yield Table(table.tidegate, url, gateway.env), gateway


def lost_races(gateway: servers.Gateway) -> int:
    """Those that its clients were told of. Most cost no write, so the store cannot count them."""
    return round(gateway.metric("tidegate_gateway_replies_total", 'status="412"'))


@contextlib.contextmanager
def with_commit_in_doubt(
    folder: Path, table: Table, status: int | None
) -> Iterator[tuple[Table, list[Asked]]]:
    """The same table on S3, where the next commit lands but gets `status`, or with None no reply.

    The list then has that commit's request.
    """
    struck: list[Asked] = []

    def answer(asked: Asked) -> Reply | None:
        reply = relay(asked, table.env["AWS_ENDPOINT_URL"])
        if struck or asked.method != "PUT" or reply[0] != 200 or not COMMIT_NAME.search(asked.path):
            return reply
        struck.append(asked)
        return (status, {}, b"<Error><Code>InternalError</Code></Error>") if status else None

    with canned_store(folder, answer) as front:
        yield replace(table, env={**table.env, "AWS_ENDPOINT_URL": front.endpoint}), struck
