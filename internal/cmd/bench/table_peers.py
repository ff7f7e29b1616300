"""The peers of compare: python table_peers.py JOB INPUT.

Each is timed as a process. It prints every model's mean loss, and tests nothing.
The job write_parquet CSV PARQUET makes an input.
"""

import sys

WIS = "2 * avg(greatest({level} * (observed - {value}), (1 - {level}) * ({value} - observed)))"


def write_parquet(text: str, path: str) -> str:
    import polars

    polars.read_csv(text, try_parse_dates=True).write_parquet(path)
    return path


def utilsforecast(path: str, parquet: bool = False) -> str:
    import polars
    import utilsforecast as package
    from utilsforecast.evaluation import evaluate
    from utilsforecast.losses import mse

    table = (
        polars.read_parquet(path)
        if parquet
        else polars.read_csv(path, try_parse_dates=True)
    )
    print(evaluate(table.drop("cutoff"), metrics=[mse], agg_fn="mean"), file=sys.stderr)
    return f"utilsforecast {package.__version__} on polars {polars.__version__}"


def utilsforecast_parquet(path: str) -> str:
    return utilsforecast(path, parquet=True)


def duckdb(path: str) -> str:
    import duckdb as db

    wis = WIS.format(level="quantile_level", value="predicted")
    print(
        db.sql(
            f"select model, {wis} from read_csv('{path}') group by model"
        ).fetchall(),
        file=sys.stderr,
    )
    return f"DuckDB {db.__version__}"


def duckdb_hub(path: str) -> str:
    import duckdb as db

    wis = WIS.format(level="output_type_id", value="value")
    query = f"""select parse_path(filename)[-2] as model, {wis}
        from read_csv('{path}/model-output/*/*.csv', filename = true)
        join (select target_end_date, location, observation as observed from read_csv('{path}/target-data/time-series.csv'))
        using (target_end_date, location) group by model"""
    print(db.sql(query).fetchall(), file=sys.stderr)
    return f"DuckDB {db.__version__}"


def polars(path: str) -> str:
    import polars as pl

    miss, level = pl.col("observed") - pl.col("predicted"), pl.col("quantile_level")
    wis = 2 * pl.max_horizontal(level * miss, (level - 1) * miss).mean()
    table = pl.scan_csv(
        path, schema_overrides={"location": pl.String, "predicted": pl.Float64}
    )
    print(table.group_by("model").agg(wis).collect(), file=sys.stderr)
    return f"polars {pl.__version__}"


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
