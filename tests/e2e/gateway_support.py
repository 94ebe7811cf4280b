"""What the tests of the gateway's operations share."""

import random

from s3_wire import MIB, Reply

DATA = random.Random(1).randbytes(2000)
PART = random.Random(2).randbytes(5 * MIB)
LONG_AGO = "Sat, 29 Oct 1994 19:43:31 GMT"


def listing(place: str, query: str = "", prefix: str = "") -> str:
    _, bucket, folder = place.split("/")
    return f"/{bucket}?prefix={folder}/{prefix}&{query}"


def names(reply: Reply, element: str) -> list[str]:
    """Without their folder."""
    return [name.partition("/")[2] for name in reply.all(element)]
