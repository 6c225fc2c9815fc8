"""Objects in S3, or in a store that speaks its protocol. boto3 finds the credentials and the endpoint."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from whenfit.core.errors import Failure, InputError
from whenfit.read.listing import File, partition_of, pick

MOST_BYTES = 8 * 10**9
_DOWNLOADS = 10
_WILDCARDS = {r"\*\*/": "(?:.*/)?", r"\*\*": ".*", r"\*": "[^/]*", r"\?": "[^/]"}


def list_s3(address: str) -> tuple[list[File], list[str]]:
    """The objects that a key, a prefix or a glob stands for, downloaded; and notes."""
    try:
        import boto3
        from botocore import UNSIGNED, config, exceptions
    except ImportError:
        raise InputError(address, "S3 needs boto3.", "Install whenfit's s3 extra.") from None
    bucket, _, key = address.removeprefix("s3://").partition("/")
    try:
        session = boto3.Session()
        # Without credentials, a public bucket can still be read.
        signing = None if session.get_credentials() else config.Config(signature_version=UNSIGNED)
        client = session.client("s3", config=signing)
        keys, notes = _find_keys(client, bucket, key, address)
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            bodies = list(pool.map(lambda each: client.get_object(Bucket=bucket, Key=each)["Body"].read(), keys))
    except (exceptions.ClientError, exceptions.ParamValidationError) as error:
        code = getattr(error, "response", {}).get("Error", {}).get("Code", "InvalidBucketName")
        repair = "Check the address, and that your AWS credentials may list the bucket and get its objects."
        raise InputError(address, f"S3 refused it ({code}).", repair) from None
    except exceptions.BotoCoreError as error:
        raise Failure(f"{address}: S3 cannot be reached ({error}). Run again once that is mended.") from None
    files = zip(keys, bodies, strict=True)
    return [
        File(f"s3://{bucket}/{each}", body, {} if each == key else partition_of(each)) for each, body in files
    ], notes


def _find_keys(client: Any, bucket: str, key: str, address: str) -> tuple[list[str], list[str]]:
    prefix = re.split(r"[*?]", key)[0]
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    listed = (each for page in pages for each in page.get("Contents", ()))
    sizes: dict[str, int] = {each["Key"]: each["Size"] for each in listed if not each["Key"].endswith("/")}
    folder = f"{key.rstrip('/')}/".lstrip("/")
    notes: list[str] = []
    if key in sizes:
        keys = [key]
    elif inside := [each.removeprefix(folder) for each in sizes if each.startswith(folder)]:
        names, notes = pick(address, inside)
        keys = [folder + name for name in names]
    else:
        pattern = re.sub("|".join(map(re.escape, _WILDCARDS)), lambda match: _WILDCARDS[match[0]], re.escape(key))
        keys = sorted(filter(re.compile(pattern).fullmatch, sizes))
    if not keys:
        raise InputError(address, "there is no such object.", "Check the address.")
    if (size := sum(sizes[each] for each in keys)) > MOST_BYTES:
        fault = f"it holds {size / 1e9:,.1f} GB; the limit for S3 is {MOST_BYTES / 1e9:g} GB."
        raise InputError(address, fault, "Name less of it, copy it to a disk, or pass polars.scan_parquet(address).")
    return keys, notes
