"""The gateway's body framings, checksums and connections."""

import pytest

from gateway_support import DATA
from s3_wire import (
    ALGORITHMS,
    SIGNED_CHUNKS,
    SIGNED_TRAILER,
    UNSIGNED,
    UNSIGNED_TRAILER,
    Signer,
    aws_chunked,
    checksum,
    digest,
    read_reply,
    sha256,
    with_chunks,
    with_length,
)


def test_the_signer_of_these_tests_gives_the_values_that_amazon_publishes():
    """From "Signature calculations for trailing headers" in S3's reference."""
    data = b"a" * 66560
    signer = Signer("", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", now=1369353600)
    signer.last = "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"
    trailer = f"x-amz-checksum-crc32c:{checksum('crc32c', data)}"
    assert aws_chunked([data[:65536], data[65536:]], signer, trailer).endswith(
        b"\r\n0;chunk-signature=2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992"
        b"\r\nx-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
        b"d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n"
    )
    assert digest("crc64nvme", b"123456789").hex() == "ae8b14860a799888"


@pytest.mark.parametrize("frame", [with_length, with_chunks])
@pytest.mark.parametrize("data", [DATA, b""], ids=["some", "empty"])
def test_every_framing_with_every_checksum(wire, path, frame, data):
    def check(head, body, algorithm=None):
        wire.send("DELETE", path).ok()
        reply = wire.exchange(frame(head, body)).ok()
        got = wire.get(path)
        assert got.body == data and "content-encoding" not in got.headers
        if algorithm:
            assert reply.headers[f"x-amz-checksum-{algorithm}"] == checksum(algorithm, data)

    check(*wire.framed_put(path, data, SIGNED_CHUNKS))
    for algorithm in ALGORITHMS:
        name, value = f"x-amz-checksum-{algorithm}", checksum(algorithm, data)
        for mode in (UNSIGNED_TRAILER, SIGNED_TRAILER):
            check(*wire.framed_put(path, data, mode, f"{name}:{value}"), algorithm)
        for signed in (sha256(data), UNSIGNED):
            stated = {"x-amz-content-sha256": signed, "content-md5": checksum("md5", data)}
            check(wire.head("PUT", path, stated | {name: value})[:-2], data, algorithm)


def test_a_connection_takes_continue_a_host_name_and_several_requests(wire, path):
    with wire.connect() as link:
        link.sendall(wire.message("PUT", path, DATA, {"expect": "100-continue"})[: -len(DATA)])
        assert link.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        link.sendall(DATA)
        read_reply(link, "PUT").ok()
        link.sendall(wire.message("GET", "/s3/missing"))
        assert read_reply(link, "GET").status == 404
        link.sendall(wire.message("GET", path[3:], b"", {"host": f"s3.localhost:{wire.port}"}))
        assert read_reply(link, "GET").body == DATA
