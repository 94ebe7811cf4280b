"""The conformance suite against MinIO, directly and through the gateway."""

import pytest

import servers
from conformance_support import pass_whole_suite


@pytest.mark.parametrize("through_gateway", [False, True], ids=["direct", "gateway"])
def test_the_whole_suite_passes_on_minio(
    build_dir, minio, bucket, start_gateway, tmp_path, through_gateway
):
    endpoint = (start_gateway(minio) if through_gateway else minio).endpoint
    pass_whole_suite(
        build_dir,
        servers.client_environment(tmp_path, endpoint),
        tmp_path,
        profile="s3",
        url=f"s3://{bucket.name}",
        settings={
            "endpoint": endpoint,
            "access_key_id": servers.ACCESS_KEY,
            "secret_access_key": servers.SECRET_KEY,
        },
    )
    assert not bucket.s3.list_multipart_uploads(Bucket=bucket.name).get("Uploads")
