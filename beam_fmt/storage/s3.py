"""Keeps files in Amazon S3, or in a store that speaks its protocol."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import boto3
import urllib3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from beam_fmt.core.problems import UsageError
from beam_fmt.storage.base import FileInfo
from beam_fmt.storage.bucket import BucketStore, http_error, network_error, object_info, split_path

ATTEMPTS = 5
_GIVE_KEYS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_WANT_BUCKET_IN_HOST = (".myhuaweicloud.com", ".aliyuncs.com", ".myqcloud.com")
_CONNECTION_FAULTS = (exceptions.BotoCoreError, urllib3.exceptions.HTTPError)
_MOST_PARTS = 10_000
_COPYING = TransferConfig(multipart_threshold=4 * 2**30, multipart_chunksize=2**30)


@contextlib.contextmanager
def _translating_errors(path: str, action: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = str(error.response.get("Error", {}).get("Code", ""))
        raise http_error(status, path, action, code if code.isalpha() else "") from None
    except _CONNECTION_FAULTS as error:
        raise network_error(error, path) from None


def _address(path: str) -> dict[str, str]:
    bucket, key = split_path(path)
    return {"Bucket": bucket, "Key": key}


class S3Store(BucketStore):
    """Makes the requests for s3:// paths."""

    def __init__(self, endpoint: str | None) -> None:
        host = urlsplit(endpoint or "").hostname or ""
        config = Config(
            connect_timeout=10,
            max_pool_connections=2 * self.calls_at_once,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            s3={"addressing_style": "virtual"} if host.endswith(_WANT_BUCKET_IN_HOST) else None,
            # Many compatible stores refuse the checksums that would else trail each upload.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            session = boto3.Session()
            if session.get_credentials() is None:
                raise UsageError(f"No S3 credentials were found. {_GIVE_KEYS}")
            self._client = session.client("s3", endpoint_url=endpoint, config=config)
        except (exceptions.BotoCoreError, ValueError) as error:
            fault = type(error).__name__
            raise UsageError(f"The S3 settings are not usable ({fault}). {_GIVE_KEYS}") from None

    def _head(self, path: str) -> FileInfo:
        with _translating_errors(path, "read"):
            found = self._client.head_object(**_address(path))
        return object_info(path, found["ContentLength"], _tag(found))

    def _list(self, prefix: str, *, deep: bool = True) -> Iterator[FileInfo]:
        bucket, key = split_path(prefix)
        level = {} if deep else {"Delimiter": "/"}
        pages = self._client.get_paginator("list_objects_v2")
        with _translating_errors(prefix, "list"):
            for page in pages.paginate(Bucket=bucket, Prefix=key, **level):
                for item in page.get("Contents", ()):
                    yield object_info(f"s3://{bucket}/{item['Key']}", item["Size"], _tag(item))
                for folder in page.get("CommonPrefixes", ()):
                    yield FileInfo(f"s3://{bucket}/{folder['Prefix']}", 0, "")

    def _get(self, path: str, span: tuple[int, int] | None) -> tuple[bytes, str | None]:
        part = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        attempts = ATTEMPTS
        with _translating_errors(path, "read"):
            while True:
                answer = self._client.get_object(**_address(path), **part)
                try:
                    return answer["Body"].read(), _tag(answer)
                except _CONNECTION_FAULTS:  # The client repeats a request, but not a download.
                    if not (attempts := attempts - 1):
                        raise

    def _put(self, path: str, data: bytes) -> None:
        with _translating_errors(path, "write"):
            self._client.put_object(**_address(path), Body=data)

    @contextlib.contextmanager
    def _upload(self, path: str) -> Iterator[Callable[[bytes], None]]:
        with _translating_errors(path, "write"):
            begun = self._client.create_multipart_upload(**_address(path))
        upload = {**_address(path), "UploadId": begun["UploadId"]}
        parts: list[dict[str, Any]] = []

        def send(part: bytes) -> None:
            if (number := len(parts) + 1) > _MOST_PARTS:
                raise OSError(errno.EFBIG, "Too large for one object. Use more --shards", path)
            with _translating_errors(path, "upload"):
                sent = self._client.upload_part(**upload, PartNumber=number, Body=part)
            parts.append({"PartNumber": number, "ETag": sent["ETag"]})

        try:
            yield send
            with _translating_errors(path, "upload"):
                self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
        except BaseException:
            with contextlib.suppress(OSError), _translating_errors(path, "upload"):
                self._client.abort_multipart_upload(**upload)
            raise

    def copy(self, source: str, target: str) -> None:
        with _translating_errors(source, "copy"):
            self._client.copy(_address(source), **_address(target), Config=_COPYING)

    def _delete(self, path: str) -> None:
        with _translating_errors(path, "delete"):
            self._client.delete_object(**_address(path))

    def delete_folder(self, folder: str) -> None:
        super().delete_folder(folder)
        # The parts that a killed worker sent are in no listing, but are paid for.
        bucket, key = split_path(f"{folder}/")
        pages = self._client.get_paginator("list_multipart_uploads")
        with contextlib.suppress(OSError), _translating_errors(folder, "delete"):
            for upload in pages.paginate(Bucket=bucket, Prefix=key).search("Uploads || `[]`"):
                self._client.abort_multipart_upload(
                    Bucket=bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )


def _tag(answer: dict[str, Any]) -> str:
    return str(answer["ETag"]).strip('"')
