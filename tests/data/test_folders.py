"""A folder is read as its format defines it, and no file is added or dropped in silence."""

import json
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable
from formats import content_of, saved, workbook
from logs import classifier_log
from pyiceberg.catalog.sql import SqlCatalog
from tables import history_of, written

import whenfit

LOG = classifier_log(weeks=4, rows=50, segments=("a", "b"))


def delta():
    """Its folder holds each row three times."""
    for part in LOG.with_columns(pl.col("x") + 100).iter_slices(100):
        part.write_delta("lake/t", mode="append", delta_write_options={"partition_by": ["segment"]})
    DeltaTable("lake/t").optimize.compact()
    LOG.write_delta("lake/t", mode="overwrite")


def iceberg():
    Path("lake").mkdir()
    catalog = SqlCatalog("test", uri="sqlite:///catalog.db", warehouse=Path("lake").absolute().as_uri())
    catalog.create_namespace("ml")
    table = catalog.create_table("ml.t", LOG.to_arrow().schema, location=Path("lake/t").absolute().as_uri())
    table.append(LOG.with_columns(pl.col("x") + 100).to_arrow())
    table.overwrite(LOG.to_arrow())
    catalog.engine.dispose()


@pytest.mark.parametrize("make", [delta, iceberg])
def test_only_the_live_rows_of_a_table_count(make):
    make()
    for name in ("lake/t", "lake/t/**/*.parquet", "lake", "lake/**/*.parquet"):
        assert content_of(name) == content_of(LOG)
    assert whenfit.monitor("lake/t", cache="cache").performance["rows"].sum() == len(LOG)
    written(LOG, "lake/loose.parquet")
    with pytest.raises(whenfit.InputError, match="beside other tables"):
        history_of("lake")


def test_a_cache_follows_each_commit():
    def rows():
        return whenfit.monitor("lake/t", cache="cache").performance.select(pl.sum("rows", "labelled")).row(0)

    delta()
    assert rows() == (400, 400)
    DeltaTable("lake/t").update({"actual": "null"}, predicate="segment = 'a'")
    assert rows() == (400, 200)
    DeltaTable("lake/t").delete("segment = 'a'")
    assert rows() == (200, 200)


def test_part_of_a_table_is_refused():
    delta()
    with pytest.raises(whenfit.InputError, match="only some of the live files of the Delta table"):
        history_of("lake/t/segment=a")


def test_an_iceberg_table_in_doubt_is_refused_until_its_version_is_named():
    iceberg()
    shutil.copytree("lake/t", "copy")
    with pytest.raises(whenfit.InputError, match="it is a copy of an Iceberg table"):
        history_of("copy")
    newest = max(Path("lake/t/metadata").glob("*.metadata.json"))
    shutil.copy(newest, newest.with_name(f"{newest.name[:5]}-failed.metadata.json"))
    with pytest.raises(whenfit.InputError, match="only its catalog knows"):
        history_of("lake/t")
    assert content_of(str(newest)) == content_of(LOG)


@pytest.mark.parametrize(("make", "module"), [(delta, "deltalake"), (iceberg, "pyiceberg.table")])
def test_a_table_is_refused_without_its_extra_and_on_s3(make, module, monkeypatch, bucket):
    make()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(whenfit.InputError, match=rf"whenfit\[{make.__name__}\]"):
        history_of("lake/t")
    inner = "segment=a" if make is delta else "data"
    for key in ("lake/t", "lake/**/*.parquet", f"lake/t/{inner}/*.parquet"):
        with pytest.raises(whenfit.InputError, match=f"not read from S3(?s:.*)polars.scan_{make.__name__}"):
            history_of(bucket + key)


def test_another_table_format_is_refused():
    written(LOG, "t/day=1/a.parquet")
    saved("t/.hoodie/hoodie.properties", "")
    for name in ("t", "t/day=1/*.parquet"):
        with pytest.raises(whenfit.InputError, match="the Hudi table"):
            history_of(name)


@pytest.mark.parametrize("name", ["out", "out/**/*", "out/**"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_job_s_output_is_read_whole_and_once(name, is_remote, bucket):
    written(LOG[:100], "out/part-0.parquet")
    LOG[100:300].write_parquet("out/000001_0")
    LOG[300:].write_parquet("out/part-2.c000")
    written(LOG, "out/_temporary/0/part-0.parquet")
    saved("out/_SUCCESS", "")
    saved("out/README.md", "# Predictions")
    source = bucket * is_remote + name
    assert content_of(source) == content_of(LOG)
    assert "In the log, hidden, uncommitted and gzipped copies are left out: 1 file." in history_of(source).scope.notes


def test_a_glob_reads_a_hidden_folder_that_it_spells_out():
    written(LOG, "out/_staged/a.parquet")
    assert content_of("out/_staged/*.parquet") == content_of("*/_st*/*.parquet") == content_of(LOG)


def test_files_that_are_not_read_are_counted():
    written(LOG, "out/part-1.csv")
    saved("out/part-1.csv.zst", "a copy")
    saved("out/notes.txt", "")
    assert "In the log, only CSV files are read, and not 2 other files." in history_of("out").scope.notes


@pytest.mark.parametrize("name", ["part-2", "part-2.jsonl", "part-2.csv.zst"])
def test_a_series_of_files_that_changes_kind_is_refused(name):
    written(LOG, "out/part-1.csv")
    saved(f"out/{name}", LOG.write_ndjson())
    with pytest.raises(whenfit.InputError, match=f"{name} is named like the files that are read"):
        history_of("out")


def test_rows_spread_over_sheets_are_refused():
    name = workbook(january=[LOG.columns, *LOG[:30].rows()], february=[LOG.columns, *LOG[30:50].rows()])
    with pytest.raises(whenfit.InputError, match="the sheets january and february have the same columns"):
        history_of(name)
    assert history_of(f"{name}#february").size == 20


def test_links_neither_hide_nor_repeat_rows():
    written(LOG[:200], "out/january/a.parquet")
    written(LOG[200:], "archive/b.parquet")
    for link, target in {"latest": "january", "older": "../archive", "january/up": ".."}.items():
        Path("out", link).symlink_to(target)
    assert content_of("out") == content_of(LOG)


def test_a_stream_s_failed_batch_is_left_out():
    written(LOG, "out/part-a.parquet")
    written(LOG, "out/part-b.parquet")
    saved("out/_spark_metadata/0", "v1\n" + json.dumps({"path": "file:///data/out/part-b.parquet", "action": "add"}))
    assert content_of("out") == content_of("out/*.parquet") == content_of(LOG)
