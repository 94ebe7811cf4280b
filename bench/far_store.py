"""nginx as the network between a client and its store: far, thin, and now and then slow."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import servers

MODULES = "/usr/lib/nginx/modules"
ECHO = f"load_module {MODULES}/ngx_http_echo_module.so;"
SLOW_SECONDS = 2


@dataclass(frozen=True)
class Link:
    seconds: float  # Before each reply.
    bytes_a_second: int = 0  # On one connection. Zero means no limit.
    slow_percent: int = 0  # Of the replies, which by chance take SLOW_SECONDS instead.

    def delays(self) -> str:
        """For the `http` block: sets $delay."""
        slow = f"{self.slow_percent}% {SLOW_SECONDS};" if self.slow_percent else ""
        return f"split_clients $request_id $delay {{ {slow} * {self.seconds}; }}"


@contextlib.contextmanager
def in_front_of(folder: Path, store: servers.Server, link: Link) -> Iterator[servers.Server]:
    """Passes requests on to `store`. It is their bodies that are limited, for uploads."""
    thin = servers.Server(servers.free_port())
    delayed = folder / "delayed.socket"
    main = f"""{ECHO}
        load_module {MODULES}/ngx_stream_module.so;
        stream {{ server {{
          listen 127.0.0.1:{thin.port} backlog=4096;
          proxy_pass "unix:{delayed}";
          proxy_buffer_size 256k;
          proxy_upload_rate {link.bytes_a_second};
        }} }}"""
    site = f"""
        listen "unix:{delayed}" backlog=4096;
        underscores_in_headers on;
        client_body_buffer_size 256k;
        location / {{ echo_sleep $delay; echo_exec @store; }}
        location @store {{
          proxy_pass http://store;
          proxy_http_version 1.1;
          proxy_set_header Host $http_host;
          proxy_set_header Connection "";
          proxy_request_buffering off;
          proxy_pass_header Server;
        }}"""
    http = f"upstream store {{ server 127.0.0.1:{store.port}; keepalive 256; }} {link.delays()}"
    with servers.nginx_site(folder, site, directives=http, main=main):
        yield thin
