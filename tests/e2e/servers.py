"""Real servers on loopback, for tests and benchmarks.

Each is a context manager that picks a free port, keeps its files in the folder that it is given,
waits until the server answers, and stops it again. Only `s3_client` needs more than the standard
library.
"""

import atexit
import contextlib
import functools
import json
import os
import select
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ACCESS_KEY = "tidegate-test"
SECRET_KEY = "tidegate-test-secret"
REGION = "us-east-1"

START_SECONDS = 60
STOP_SECONDS = 10
SLOW_DOWN = (
    '<?xml version="1.0" encoding="UTF-8"?><Error><Code>SlowDown</Code>'
    "<Message>Please reduce your request rate.</Message></Error>"
)


def find_program(name: str) -> str | None:
    """Looks where scripts/setup puts programs, on the PATH, and where Debian puts nginx."""
    ours = Path(__file__).resolve().parents[2] / ".cache/bin"
    return shutil.which(name, path=f"{ours}:{os.environ.get('PATH', os.defpath)}:/usr/sbin")


def program(name: str) -> str:
    path = find_program(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not installed; `scripts/setup test` installs it")
    return path


@contextlib.contextmanager
def closed_port() -> Iterator[int]:
    """A port that refuses connections, and that no server can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def free_port() -> int:
    with closed_port() as port:
        return port


@functools.cache
def _never_listening() -> socket.socket:
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder


def client_environment(home: Path, endpoint: str) -> dict[str, str]:
    """All the variables for a client that must reach `endpoint` and no cloud.

    Requests to any host but this one go to a proxy that is not there. Metadata services, which
    clients ask without a proxy, are switched off or moved to that same closed port.
    """
    nowhere = f"127.0.0.1:{_never_listening().getsockname()[1]}"
    kept = ("PATH", "ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "ALL_PROXY": f"http://{nowhere}",
        "NO_PROXY": "127.0.0.1,localhost",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",  # No managed identity, and no `az`.
        "GCE_METADATA_HOST": nowhere,
        "GCE_METADATA_IP": nowhere,
        "AZURE_MSI_ENDPOINT": f"http://{nowhere}",
        "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{nowhere}",
    }


def s3_client(endpoint: str, ca_bundle: Path | None = None) -> Any:
    """A boto3 client with the test keys, which tries once and ignores the user's configuration."""
    import boto3
    import botocore.config
    import botocore.session

    session = botocore.session.Session(
        session_vars={
            "profile": (None, None, None, None),
            "config_file": (None, None, os.devnull, None),
            "credentials_file": (None, None, os.devnull, None),
        }
    )
    return boto3.Session(botocore_session=session).client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
        region_name=REGION,
        verify=str(ca_bundle) if ca_bundle else True,
        config=botocore.config.Config(
            s3={"addressing_style": "path"},
            retries={"total_max_attempts": 1},
            proxies={},
            max_pool_connections=32,
            defaults_mode="legacy",
        ),
    )


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], log: Path, env: Mapping[str, str], pipe: bool = False
) -> Iterator[subprocess.Popen[bytes]]:
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if pipe else output,
            stderr=output,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()


def wait_until(ready: Callable[[], bool], process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args!r} did not start:\n{log.read_text()}")
        time.sleep(0.02)


def listens(port: int) -> bool:
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


def answers(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=5):
            return True
    except OSError:
        return False


@dataclass(frozen=True)
class Server:
    port: int
    scheme: str = "http"

    @property
    def endpoint(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.port}"


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[Server]:
    """Takes the test keys. Buckets are also served as BUCKET.s3.localhost."""
    (folder / "data").mkdir(parents=True, exist_ok=True)
    server = Server(free_port())
    log = folder / "minio.log"
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_DOMAIN": "s3.localhost",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        # Its default grows with the machine's memory, and would be a rate limit of its own.
        "MINIO_API_REQUESTS_MAX": "10000",
    }
    address = f"127.0.0.1:{server.port}"
    command = [program("minio"), "server", str(folder / "data"), "--address", address]
    with running(command, log, env) as process:
        wait_until(lambda: answers(f"{server.endpoint}/minio/health/cluster"), process, log)
        yield server


def find_azurite() -> list[str] | None:
    """The command that starts Azurite's blob service, where scripts/setup has put it."""
    cache = Path(__file__).resolve().parents[2] / ".cache"
    node = shutil.which("node", path=cache / "node/bin") or shutil.which("node")
    script = cache / "azurite/node_modules/.bin/azurite-blob"
    return [node, str(script)] if node and script.exists() else None


@contextlib.contextmanager
def azurite(folder: Path) -> Iterator[Server]:
    """Has the emulator's published account, in memory."""
    command = find_azurite()
    if command is None:
        raise FileNotFoundError("Azurite is not installed; `scripts/setup test` installs it")
    folder.mkdir(parents=True, exist_ok=True)
    server = Server(free_port())
    log = folder / "azurite.log"
    command += ["--blobHost", "127.0.0.1", "--blobPort", str(server.port), "--silent"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
    with running(command, log, {"HOME": str(folder)}) as process:
        wait_until(lambda: listens(server.port), process, log)
        yield server


@contextlib.contextmanager
def model_store(folder: Path, tidegate: Path, *arguments: str) -> Iterator[Server]:
    """`tidegate simulate --serve`, with any further arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "model-store.log"
    command = [str(tidegate), "simulate", "--serve", "--port", "0", *arguments]
    with (
        closed_port() as nowhere,
        running(command, log, client_environment(folder, Server(nowhere).endpoint), True) as run,
    ):
        stdout = run.stdout
        assert stdout is not None
        wait_until(lambda: bool(select.select([stdout], [], [], 0)[0]), run, log)
        port = stdout.readline().decode().strip().rpartition(":")[2]
        if not port.isdigit():
            raise RuntimeError(f"the model store gave no endpoint:\n{log.read_text()}")
        yield Server(int(port))
    if "Sanitizer" in log.read_text() or "runtime error" in log.read_text():
        raise RuntimeError(f"the model store failed:\n{log.read_text()}")


@dataclass(frozen=True, kw_only=True)
class Gateway(Server):
    process: subprocess.Popen[bytes]
    env: dict[str, str]  # All the variables for a client that must reach it, and nothing else.
    log: Path

    def metric(self, name: str, label: str = "") -> float:
        """The sum of the series of that name whose labels hold the text `label`."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.endpoint}/metrics", timeout=START_SECONDS) as reply:
            samples = [line.rpartition(" ") for line in reply.read().decode().splitlines()]
        return sum(
            float(value)
            for series, _, value in samples
            if series.partition("{")[0] == name and label in series
        )


@contextlib.contextmanager
def gateway(
    folder: Path,
    tidegate: Path,
    upstream: Server,
    *arguments: str,
    env: Mapping[str, str] | None = None,
) -> Iterator[Gateway]:
    """`tidegate serve`, with `upstream` as its S3, any further arguments, and more variables.

    Its keys are the test keys, unless `env` gives others.
    """
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "gateway.log"
    own = client_environment(folder, upstream.endpoint)
    own |= {"TIDEGATE_GATEWAY_KEY_ID": ACCESS_KEY, "TIDEGATE_GATEWAY_SECRET": SECRET_KEY}
    own |= env or {}
    with running([tidegate, "serve", "--json", *arguments], log, own, pipe=True) as run:
        stdout = run.stdout
        assert stdout is not None
        wait_until(lambda: bool(select.select([stdout], [], [], 0)[0]), run, log)
        started = json.loads(stdout.readline() or "{}")
        if "variables" not in started:
            raise RuntimeError(f"the gateway did not start:\n{log.read_text()}")
        scheme, _, port = started["url"].split(":")
        theirs = client_environment(folder, started["url"]) | started["variables"]
        theirs["AWS_SECRET_ACCESS_KEY"] = own["TIDEGATE_GATEWAY_SECRET"]
        theirs["NO_PROXY"] += ",.localhost"
        yield Gateway(int(port), scheme, process=run, env=theirs, log=log)
    if "Sanitizer" in log.read_text() or "runtime error" in log.read_text():
        raise RuntimeError(f"the gateway failed:\n{log.read_text()}")


@dataclass(frozen=True)
class Certificates:
    """PEM files: a throw-away authority, and what it issued to 127.0.0.1 and *.s3.localhost."""

    authority: Path
    certificate: Path
    key: Path


def make_certificates(folder: Path) -> Certificates:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "empty.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")

    def issue(name: str, options: str) -> None:
        common = "req -config empty.cnf -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = f"-days 2 -subj /CN=tidegate-test-{name} -keyout {name}.key -out {name}.pem"
        arguments = f"{common} {files} {options}".split()
        subprocess.run(
            [program("openssl"), *arguments], cwd=folder, check=True, capture_output=True
        )

    issue("ca", "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign")
    names = "IP:127.0.0.1,DNS:s3.localhost,DNS:*.s3.localhost"
    issue("server", f"-CA ca.pem -CAkey ca.key -addext subjectAltName={names}")
    return Certificates(folder / "ca.pem", folder / "server.pem", folder / "server.key")


@dataclass(frozen=True)
class Limit:
    rate: int  # Requests a second.
    burst: int
    per_key: bool = False  # Each path has an allowance of its own.


@dataclass(frozen=True)
class LoggedRequest:
    time: float  # When it ended, in seconds since 1970.
    seconds: float  # From its first byte to its end.
    method: str
    status: int
    connection: int  # A serial number.
    host: str
    target: str


@dataclass(frozen=True, kw_only=True)
class Nginx(Server):
    access_log: Path

    def is_idle(self) -> bool:
        """Whether it has no open connection from a client."""
        rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
        established = "01"
        return not any(
            row[1].endswith(f":{self.port:04X}") and row[3] == established for row in rows
        )

    def requests(self) -> list[LoggedRequest]:
        """Those that have ended so far."""
        whole_lines = self.access_log.read_text().split("\n")[:-1]
        return [
            LoggedRequest(
                float(ended), float(took), method, int(status), int(connection), host, target
            )
            for ended, took, method, status, connection, host, target in (
                line.split("\t") for line in whole_lines
            )
        ]


def _limit_directives(zone: str, methods: str, limit: Limit | None) -> str:
    if limit is None:
        return ""
    burst = f"burst={limit.burst} nodelay" if limit.burst else ""
    scope = "$uri" if limit.per_key else "all"
    return f"""
        map $request_method ${zone} {{ default ""; ~^({methods})$ {scope}; }}
        limit_req_zone ${zone} zone={zone}:1m rate={limit.rate}r/s;
        limit_req zone={zone} {burst};"""


def _nginx_config(folder: Path, main: str, http: str, site: str) -> str:
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f'{kind}_temp_path "{folder}/{kind}";' for kind in kinds)
    # With no master there is one process, which stays the user who started it.
    return f"""
        {main}
        daemon off;
        master_process off;
        pid "{folder}/nginx.pid";
        error_log stderr warn;
        events {{ worker_connections 8192; }}
        http {{
          {temporary}
          log_format fields
            '$msec\\t$request_time\\t$request_method\\t$status\\t'
            '$connection\\t$http_host\\t$request_uri';
          access_log "{folder}/access.log" fields;
          client_max_body_size 0;
          keepalive_requests 1000000;
          merge_slashes off;
          {http}
          server {{ {site} }}
        }}
    """


@contextlib.contextmanager
def nginx_site(
    folder: Path,
    site: str,
    *,
    tls: Certificates | None = None,
    directives: str = "",
    main: str = "",
) -> Iterator[Nginx]:
    """`site` goes into the `server` block, `directives` into `http`, and `main` before both."""
    folder.mkdir(parents=True, exist_ok=True)
    server = Nginx(free_port(), "https" if tls else "http", access_log=folder / "access.log")
    listen = f"listen 127.0.0.1:{server.port} backlog=4096{' ssl' if tls else ''};"
    if tls:
        listen += f'ssl_certificate "{tls.certificate}"; ssl_certificate_key "{tls.key}";'
        listen += "ssl_protocols TLSv1.2 TLSv1.3;"
    config = folder / "nginx.conf"
    config.write_text(_nginx_config(folder, main, directives, listen + site))
    log = folder / "nginx.log"
    command = [program("nginx"), "-e", "stderr", "-p", str(folder), "-c", str(config)]
    with running(command, log, {}) as process:
        wait_until(lambda: listens(server.port), process, log)
        yield server


def nginx(
    folder: Path,
    upstream: Server,
    *,
    writes: Limit | None = None,
    reads: Limit | None = None,
    status: int = 503,
    tls: Certificates | None = None,
    underscores_in_headers: bool = False,
    directives: str = "",
) -> contextlib.AbstractContextManager[Nginx]:
    """Stands in front of `upstream`, and answers SlowDown with `status` to those over a limit.

    As by default in nginx, a request header with an underscore in its name is dropped, unless
    `underscores_in_headers` is set. `directives` go into the `http` block.
    """
    http = f"""
        limit_req_status {status};
        limit_req_log_level info;
        # A client that never sent its body would have its next request read as that body.
        map $http_expect $refusal {{ "" @slow_down; default @slow_down_and_close; }}
        upstream store {{ server 127.0.0.1:{upstream.port}; keepalive 256; }}
        underscores_in_headers {"on" if underscores_in_headers else "off"};
        {_limit_directives("writes", "PUT|POST|DELETE", writes)}
        {_limit_directives("reads", "GET|HEAD", reads)}
        {directives}"""
    refuse = f"types {{ }} default_type application/xml; return {status} '{SLOW_DOWN}';"
    site = f"""
        error_page {status} $refusal;
        location / {{
          proxy_pass http://store;
          proxy_http_version 1.1;
          proxy_set_header Host $http_host;
          proxy_set_header Connection "";
          proxy_buffering off;
          proxy_request_buffering off;
          proxy_next_upstream off;
        }}
        location @slow_down {{ {refuse} }}
        location @slow_down_and_close {{ keepalive_timeout 0; {refuse} }}"""
    return nginx_site(folder, site, tls=tls, directives=http)


@dataclass(frozen=True, kw_only=True)
class Proxy(Server):
    log: Path

    def request_lines(self) -> list[str]:
        """Such as "CONNECT 127.0.0.1:9000 HTTP/1.1"."""
        lines = self.log.read_text().splitlines()
        return [line.partition("): ")[2] for line in lines if "Request (file descriptor" in line]


@contextlib.contextmanager
def tinyproxy(folder: Path, login: tuple[str, str] | None = None) -> Iterator[Proxy]:
    """A forward proxy. `login` is the user and password that it asks for."""
    folder.mkdir(parents=True, exist_ok=True)
    server = Proxy(free_port(), log=folder / "requests.log")
    config = folder / "tinyproxy.conf"
    config.write_text(
        f"Listen 127.0.0.1\nPort {server.port}\nTimeout 60\nMaxClients 256\nLogLevel Connect\n"
        f'LogFile "{server.log}"\n' + (f"BasicAuth {login[0]} {login[1]}\n" if login else "")
    )
    log = folder / "tinyproxy.log"
    with running([program("tinyproxy"), "-d", "-c", config], log, {}) as process:
        wait_until(lambda: listens(server.port), process, log)
        yield server
