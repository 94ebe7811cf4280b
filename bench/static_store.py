"""nginx as a read-only S3 of static files and listings, so that the client is the bottleneck."""

import contextlib
import datetime
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import servers
from far_store import ECHO, Link

PAGE_KEYS = 1000


@dataclass(frozen=True)
class Entry:
    key: str  # With nothing that XML would have to escape.
    size: int
    modified: int  # Seconds since 1970.

    def xml(self) -> str:
        moment = datetime.datetime.fromtimestamp(self.modified, datetime.UTC)
        return (
            f"<Contents><Key>{self.key}</Key><LastModified>{moment:%FT%T}.000Z</LastModified>"
            f"<ETag>&quot;{self.modified:x}-{self.size:x}&quot;</ETag><Size>{self.size}</Size>"
            "<StorageClass>STANDARD</StorageClass></Contents>"
        )


def entries_of(folder: Path) -> list[Entry]:
    found = ((path.name, path.stat()) for path in sorted(folder.iterdir()))
    return [Entry(name, status.st_size, int(status.st_mtime)) for name, status in found]


def write_listing(root: Path, bucket: str, entries: Iterable[Entry]) -> None:
    """Every listing of the bucket gives these pages, whatever its prefix and delimiter."""
    folder = root / ".listings" / bucket
    folder.mkdir(parents=True)
    rest = iter(entries)
    page, number = list(islice(rest, PAGE_KEYS)), 0
    while page:
        following = list(islice(rest, PAGE_KEYS))
        token = f"<NextContinuationToken>{number + 1}</NextContinuationToken>" if following else ""
        (folder / str(number)).write_text(
            '<?xml version="1.0" encoding="UTF-8"?>'
            '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<Name>{bucket}</Name><Prefix></Prefix><KeyCount>{len(page)}</KeyCount>"
            f"<IsTruncated>{'true' if following else 'false'}</IsTruncated>{token}"
            f"{''.join(entry.xml() for entry in page)}</ListBucketResult>"
        )
        page, number = following, number + 1


@contextlib.contextmanager
def serve(
    folder: Path,
    root: Path,
    tls: servers.Certificates | None = None,
    strays: int = 0,
    link: Link | None = None,
) -> Iterator[servers.Nginx]:
    """Each folder of `root` is a bucket. Signatures are not checked.

    By chance, `strays` percent of the requests get 503 SlowDown. Only those are logged.
    """
    site = f"""
        root "{root}";
        access_log off;
        sendfile on;
        default_type application/octet-stream;"""
    listing = "default_type application/xml; try_files /.listings/$bucket/$page =404;"
    buckets = "location ~ ^/(?<bucket>[^/]+)/?$"
    directives = r"map $args $page { default 0; ~continuation-token=(?<token>\d+) $token; }"
    if link:
        directives += link.delays()
        site += f"""
            location = /.status {{ stub_status; }}
            limit_rate {link.bytes_a_second};
            {buckets} {{ echo_sleep $delay; echo_exec @listing; }}
            location / {{ echo_sleep $delay; echo_exec @object; }}
            location @listing {{ {listing} }}
            location @object {{ }}"""
    else:
        site += f"{buckets} {{ {listing} }}"
    if strays:
        directives += f'split_clients $request_id $stray {{ {strays}% 1; * ""; }}'
        site += f"""
            if ($stray) {{ return 503; }}
            error_page 503 @slow_down;
            location @slow_down {{
              access_log "{folder}/access.log" fields;
              types {{ }}
              default_type application/xml;
              return 503 '{servers.SLOW_DOWN}';
            }}"""
    main = ECHO if link else ""
    with servers.nginx_site(folder, site, tls=tls, directives=directives, main=main) as server:
        yield server


def requests_so_far(store: servers.Nginx) -> int:
    """Of a store with a link. Unlike a log, it counts those that are still being delayed."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{store.endpoint}/.status") as reply:
        return int(reply.read().splitlines()[2].split()[2]) - 1
