"""Objects in S3, or in a store that speaks its protocol. boto3 finds the credentials and the endpoint."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from whenfit.config.errors import Failure, InputError
from whenfit.data.sources.lakes import find_lakes, refusal
from whenfit.data.sources.listing import Listing, find_uncommitted, folders_above, partition_of
from whenfit.data.sources.picking import MAGIC, Picked, is_hidden, kind_of, pick

MOST_BYTES = 8 * 10**9
_DOWNLOADS = 10
_WILDCARDS = {r"\*\*/": "(?:.*/)?", r"\*\*": ".*", r"\*": "[^/]*", r"\?": "[^/]"}


def list_s3(address: str) -> Listing:
    """The objects that a key, a prefix or a glob stands for."""
    try:
        import boto3
        from botocore import UNSIGNED, config
    except ImportError:
        raise InputError(address, "S3 needs boto3.", "Install whenfit's s3 extra.") from None
    bucket, _, key = address.removeprefix("s3://").partition("/")
    with _asking(address):
        session = boto3.Session()
        # Without credentials, a public bucket can still be read.
        signing = None if session.get_credentials() else config.Config(signature_version=UNSIGNED)
        client = session.client("s3", config=signing)
        listed, picked = _Bucket(client, bucket).find(key, address)
    objects = {f"s3://{bucket}/{each}": listed[each] for each in picked.kinds}

    def download(names: list[str]) -> list[bytes]:
        if (size := sum(objects[name]["Size"] for name in names)) > MOST_BYTES:
            fault = f"it holds {size / 1e9:,.1f} GB; the limit for S3 is {MOST_BYTES / 1e9:g} GB."
            raise InputError(
                address, fault, "Name less of it, copy it to a disk, or pass polars.scan_parquet(address)."
            )
        with _asking(address), ThreadPoolExecutor(_DOWNLOADS) as pool:
            keys = (objects[name]["Key"] for name in names)
            return list(pool.map(lambda each: client.get_object(Bucket=bucket, Key=each)["Body"].read(), keys))

    marks = {name: f"{each['Size']} {each.get('ETag')} {each.get('LastModified')}" for name, each in objects.items()}
    partitions = {name: {} if each["Key"] == key else partition_of(each["Key"]) for name, each in objects.items()}
    kinds = {name: picked.kinds[each["Key"]] for name, each in objects.items()}
    return Listing(marks, partitions, kinds, download, picked.notes)


@contextmanager
def _asking(address: str) -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except (exceptions.ClientError, exceptions.ParamValidationError) as error:
        code = getattr(error, "response", {}).get("Error", {}).get("Code", "InvalidBucketName")
        repair = "Check the address, and that your AWS credentials may list the bucket and get its objects."
        raise InputError(address, f"S3 refused it ({code}).", repair) from None
    except exceptions.BotoCoreError as error:
        raise Failure(f"{address}: S3 cannot be reached ({error}). Run again once that is mended.") from None


@dataclass(frozen=True)
class _Bucket:
    client: Any
    name: str

    def find(self, key: str, address: str) -> tuple[dict[str, Any], Picked]:
        """What was listed, by key, and the keys that make the table."""
        prefix = re.split(r"[*?]", key)[0]
        objects = self._list(prefix)
        if key in objects:
            return objects, Picked({key: kind_of(key, partial(self._is_parquet, objects, "")) or "CSV"}, [])
        folder, pattern = f"{key.rstrip('/')}/".lstrip("/"), None
        if not (keys := [each for each in objects if each.startswith(folder)]):
            folder = prefix[: prefix.rfind("/") + 1]
            pattern = key.removeprefix(folder)
            wild = re.sub("|".join(map(re.escape, _WILDCARDS)), lambda match: _WILDCARDS[match[0]], re.escape(key))
            keys = list(filter(re.compile(wild).fullmatch, objects))
        if not keys:
            raise InputError(address, "there is no such object.", "Check the address.")
        shown = [each for each in keys if not is_hidden(each.removeprefix(folder), pattern or "")]
        folders, look = folders_above([*shown, folder]), partial(self._look, prefix, _by_folder(objects))
        if lakes := find_lakes(folders, look):
            lake = replace(lakes[0], root=f"s3://{self.name}/{lakes[0].root}")
            raise refusal(address, lake, "and such tables are not read from S3")
        uncommitted = {each.removeprefix(folder) for each in find_uncommitted(shown, folders, look, self._read)}
        names = [each.removeprefix(folder) for each in keys]
        picked = pick(address, names, pattern, partial(self._is_parquet, objects, folder), uncommitted)
        return objects, replace(picked, kinds={folder + name: kind for name, kind in picked.kinds.items()})

    def _list(self, prefix: str, **options: str) -> dict[str, Any]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix, **options)
        return {each["Key"]: each for page in pages for each in page.get("Contents", ()) if each["Key"][-1] != "/"}

    def _look(self, prefix: str, listed: dict[str, list[str]], folder: str) -> list[str]:
        """The names in a folder. All that lies under `prefix` has been `listed`."""
        from botocore import exceptions

        if not f"{folder}/".startswith(prefix):
            try:
                listed = _by_folder(self._list(f"{folder}/", Delimiter="/"))
            except exceptions.ClientError as error:
                # A role may be allowed its own prefix alone.
                if error.response["Error"]["Code"] != "AccessDenied":
                    raise
        return listed.get(folder, [])

    def _read(self, key: str, **options: str) -> bytes:
        return bytes(self.client.get_object(Bucket=self.name, Key=key, **options)["Body"].read())

    def _is_parquet(self, objects: dict[str, Any], folder: str, name: str) -> bool:
        key = folder + name
        return bool(objects[key]["Size"]) and self._read(key, Range=f"bytes=0-{len(MAGIC) - 1}").startswith(MAGIC)


def _by_folder(keys: Iterable[str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for folder, _, name in (key.rpartition("/") for key in keys):
        names[folder].append(name)
    return names
