"""Writes the types-*.parquet files and long-cell.parquet into the current folder."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

REPEATS = 40
TIMES = [dt.datetime(2024, 2, 29), None, dt.datetime(1969, 12, 31, 23, 59, 59, 250000), dt.datetime(2024, 7, 1, 8, 30)]
FAR = [dt.datetime(1500, 1, 1), None, dt.datetime(9999, 12, 31, 1), dt.datetime(2262, 4, 12)]
ID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff").bytes
COLUMNS = {
    "text": pa.array(["01", None, " Łąka ", "Łąki"]),
    "binary": pa.array([b"a", None, b"\xff\x00", b""]),
    "bool": pa.array([True, None, False, True]),
    "int8": pa.array([-128, None, 127, 0], pa.int8()),
    "uint32": pa.array([2**32 - 1, None, 2**31, 0], pa.uint32()),
    "int64": pa.array([-(2**63), None, 2**53 + 1, 7]),
    "uint64": pa.array([2**64 - 1, None, 2**63, 7], pa.uint64()),
    "list": pa.array([[1, 2], None, [], [3]]),
    "record": pa.array([{"a": 1, "b": {"c": "x", "d": 2}}] * 4),
    "half": pa.array([-1.5, None, 65504, 2.0**-24], pa.float16()),
    "float": pa.array([0.025, None, math.nan, -2.0], pa.float32()),
    "double": pa.array([0.1, None, math.inf, 1.125]),
    "decimal": pa.array([Decimal("1.25"), None, Decimal("-3.10"), Decimal(0)], pa.decimal128(7, 2)),
    "wide": pa.array([Decimal("0.1"), None, Decimal("-123456.789"), Decimal(1)], pa.decimal128(38, 20)),
    "date": pa.array([time and time.date() for time in FAR]),
    "clock": pa.array([time and time.time() for time in TIMES]),
    "millis": pa.array(FAR, pa.timestamp("ms")),
    "micros": pa.array(FAR, pa.timestamp("us")),
    "nanos": pa.array(TIMES, pa.timestamp("ns")),
    "instant": pa.array(TIMES, pa.timestamp("us", "UTC")),
    "uuid": pa.array([ID, None, bytes(16), ID], pa.uuid()),
    "null": pa.nulls(4),
}
table = pa.concat_tables([pa.table(COLUMNS)] * REPEATS).combine_chunks()


def write(name: str, part: pa.Table = table, **options: object) -> None:
    pq.write_table(part, f"types-{name}.parquet", store_schema=False, write_statistics=False, **options)


write("checksums", table.slice(0, 8), write_page_checksum=True)
write("gzip", compression="gzip", use_dictionary=False, row_group_size=90)
write("brotli", compression="brotli", store_decimal_as_integer=True)
write("lz4", compression="lz4", data_page_version="2.0", data_page_size=1, write_batch_size=70)
write("int96", table.select(["micros", "nanos"]), use_deprecated_int96_timestamps=True)
encodings = {
    **dict.fromkeys(["int8", "uint32", "int64", "uint64", "date", "micros"], "DELTA_BINARY_PACKED"),
    **dict.fromkeys(["half", "float", "double", "nanos"], "BYTE_STREAM_SPLIT"),
    **dict.fromkeys(["text", "decimal"], "DELTA_BYTE_ARRAY"),
    "binary": "DELTA_LENGTH_BYTE_ARRAY",
    "bool": "RLE",
}
write("encodings", table.select(list(encodings)), compression="none", use_dictionary=False, column_encoding=encodings)
pl.DataFrame(table.drop_columns(["half", "uuid"])).write_parquet("types-polars.parquet", statistics=False)
duck = table.drop_columns(["half", "null"])
duckdb.from_arrow(duck).query("t", "copy t to 'types-duckdb.parquet'")
long_cell = pa.table({"y": [1], "a": [1], "b": [2], "note": ["x" * 10**8]})
pq.write_table(long_cell, "long-cell.parquet", compression="zstd", write_statistics=False)
