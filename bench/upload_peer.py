"""Uploads a folder's files with a Python peer: `upload_peer.py boto3|crt FOLDER BUCKET PREFIX`.

The endpoint, region and keys come from the AWS_* variables. It goes on after a file has failed, and
then exits with 1.
"""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# The CRT opens a file when its request is made. The AWS CLI has this many outstanding.
CRT_OUTSTANDING = 128


def start_with_boto3(bucket: str, files: Mapping[str, Path]) -> Iterator[Any]:
    import boto3
    from boto3.s3.transfer import TransferConfig, TransferManager
    from botocore.config import Config

    client = boto3.client("s3", config=Config(retries={"mode": "adaptive"}))
    # Made directly, since boto3 would hand the work to the CRT on some machines.
    with TransferManager(client, TransferConfig()) as manager:
        for key, path in files.items():
            yield manager.upload(str(path), bucket, key)


def crt_client() -> Any:
    from awscrt import auth, s3

    keys = auth.AwsCredentialsProvider.new_environment()
    return s3.S3Client(
        region=os.environ["AWS_REGION"],
        tls_mode=s3.S3RequestTlsMode.DISABLED,
        signing_config=s3.create_default_s3_signing_config(
            region=os.environ["AWS_REGION"], credential_provider=keys
        ),
    )


def start_with_crt(bucket: str, files: Mapping[str, Path]) -> Iterator[Any]:
    from awscrt import http, s3

    client = crt_client()
    host = urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc
    slots = threading.Semaphore(CRT_OUTSTANDING)
    for key, path in files.items():
        slots.acquire()
        headers = http.HttpHeaders([("Host", host), ("Content-Length", str(path.stat().st_size))])
        yield client.make_request(
            type=s3.S3RequestType.PUT_OBJECT,
            request=http.HttpRequest("PUT", f"/{bucket}/{key}", headers),
            send_filepath=str(path),
            on_done=lambda **_: slots.release(),
        ).finished_future


def main(peer: str, folder: str, bucket: str, prefix: str) -> int:
    files = {prefix + path.name: path for path in sorted(Path(folder).iterdir())}
    start = {"boto3": start_with_boto3, "crt": start_with_crt}[peer]
    status = 0
    for key, upload in zip(files, list(start(bucket, files)), strict=True):
        try:
            upload.result()
        except Exception as error:
            print(f"{key}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
