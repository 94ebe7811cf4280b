"""The gateway's listings of objects and buckets, and its batch deletes."""

from urllib.parse import quote

import pytest

from gateway_support import listing, names


@pytest.mark.parametrize(
    ("kind", "entry", "given", "asked"),
    [
        ("list-type=2", "Contents", "NextContinuationToken", "continuation-token"),
        ("", "Contents", "NextMarker", "marker"),
    ],
    ids=["v2", "v1"],
)
def test_listings(wire, place, kind, entry, given, asked):
    keys = ["a b", "b/1", "b/2", "c+d/1", "e"]
    for key in keys:
        wire.put(f"{place}/{quote(key)}", b"x").ok()

    def pages(query):
        found, more = [], ""
        while True:
            page = wire.get(listing(place, f"{kind}&{query}{more}")).ok()
            found.append(sorted(names(page, f"{entry}/Key") + names(page, "CommonPrefixes/Prefix")))
            if page.one("IsTruncated") == "false":
                return found
            more = f"&{asked}={quote(page.one(given), safe='')}"

    assert pages("") == [keys]
    short = pages("max-keys=2")
    assert [key for page in short for key in page] == keys and max(map(len, short)) == 2
    assert pages("max-keys=0") == [[]]
    assert pages("delimiter=/&max-keys=1") == [["a b"], ["b/"], ["c+d/"], ["e"]]
    assert pages("delimiter=/&encoding-type=url") == [["a%20b", "b/", "c%2Bd/", "e"]]
    assert pages("delimiter=%2B") == [["a b", "b/1", "b/2", "c+", "e"]]
    start = "start-after" if kind == "list-type=2" else asked
    assert pages(f"{start}={place.rpartition('/')[2]}/b/1") == [keys[2:]]
    assert wire.get(listing(place, kind, "none")).all(entry) == []


def test_a_batch_delete(wire, place):
    _, bucket, folder = place.split("/")
    for key in "abc":
        wire.put(f"{place}/{key}", b"x").ok()
    deleted = wire.delete_many(bucket, [f"{folder}/a", f"{folder}/missing"])
    assert names(deleted, "Deleted/Key") == ["a", "missing"]
    assert wire.delete_many(bucket, [f"{folder}/b"], "<Quiet>true</Quiet>").all("Deleted") == []
    assert names(wire.get(listing(place)), "Contents/Key") == ["c"]


def test_mapped_buckets_are_listed_and_never_made_or_removed(wire):
    assert wire.get("/").all("Buckets/Bucket/Name") == ["disk", "gcs", "s3"]
    assert wire.get("/?prefix=g").all("Buckets/Bucket/Name") == ["gcs"]
    token = wire.get("/?max-buckets=2").one("ContinuationToken")
    assert wire.get(f"/?continuation-token={token}").all("Buckets/Bucket/Name") == ["s3"]
    for bucket in ("/s3", "/gcs/", "/disk"):
        assert wire.send("HEAD", bucket).status == wire.put(bucket, b"").status == 200
        assert b"<LocationConstraint" in wire.read(f"{bucket}?location")
        assert wire.send("DELETE", bucket).refusal == "501 NotImplemented"
    assert wire.put("/bucket", b"").refusal == wire.get("/bucket/a").refusal == "404 NoSuchBucket"
