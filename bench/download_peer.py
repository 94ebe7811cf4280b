"""Downloads objects with the AWS CRT: `download_peer.py BUCKET NAMES FOLDER`.

The CRT cannot list, so the keys are the names of the files in the folder NAMES. The endpoint,
region and keys come from the AWS_* variables.
"""

import os
import sys
import threading
from urllib.parse import urlsplit

from awscrt import http, s3

from upload_peer import CRT_OUTSTANDING, crt_client


def main(bucket: str, names: str, folder: str) -> None:
    os.mkdir(folder)
    client = crt_client()
    host = urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc
    slots = threading.Semaphore(CRT_OUTSTANDING)
    downloads = []
    for key in sorted(os.listdir(names)):
        slots.acquire()
        request = client.make_request(
            type=s3.S3RequestType.GET_OBJECT,
            request=http.HttpRequest("GET", f"/{bucket}/{key}", http.HttpHeaders([("Host", host)])),
            recv_filepath=os.path.join(folder, key),
            on_done=lambda **_: slots.release(),
        )
        downloads.append(request.finished_future)
    del request  # A file is closed only when its request is dropped.
    for download in downloads:
        download.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
