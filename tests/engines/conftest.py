import importlib
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from itertools import count
from pathlib import Path
from time import sleep

import numpy as np
import polars as pl
import pytest

PASSWORD = "s3cr3t/p@ss#word"
MYSQL_TYPES = {"timestamp(tz)?": "datetime(6)", "(time|interval)": "time(6)", "real": "float", "bytea": "blob"}


def absent(reason):
    """Skip for want of a component, unless the run is meant to have them all."""
    if os.environ.get("AMISS_REQUIRE_ALL") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def library(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        absent(f"{name} cannot be imported: {error}".splitlines()[0])


@pytest.fixture(scope="session")
def need():
    return library


@pytest.fixture(scope="session")
def same_tallies():
    def compare(found, expected):
        assert list(found) == list(expected)
        for name, tally in expected.items():
            other = found[name]
            for field in ("type", "missing", "words", "ceiling", "unlisted", "distinct"):
                assert getattr(other, field) == getattr(tally, field), (name, field)
            assert other.values.dtype == tally.values.dtype, name
            np.testing.assert_array_equal(other.counts, tally.counts, err_msg=name)
            np.testing.assert_array_equal(other.folded, tally.folded, err_msg=name)
            np.testing.assert_array_equal(other.values[other.exact], tally.values[tally.exact], err_msg=name)
            if tally.folded is not None:
                np.testing.assert_allclose(other.x, tally.x, rtol=1e-6, err_msg=name)

    return compare


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@dataclass(frozen=True)
class Server:
    port: int
    password: str = PASSWORD

    @property
    def url(self):
        return f"postgresql://analyst:{self.password}@127.0.0.1:{self.port}/postgres"

    def connect(self):
        login = {"user": "analyst", "password": self.password, "dbname": "postgres"}
        return library("psycopg").connect(host="127.0.0.1", port=self.port, autocommit=True, **login)


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server of the tests' own, on loopback."""
    library("psycopg")
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if programs[-1] is None:
        absent("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(programs[-1]).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-U", "analyst", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        port = free_port()
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        yield Server(port)
        run("pg_ctl", "-m", "immediate", "stop")


class MariaServer(Server):
    @property
    def url(self):
        return f"mysql://analyst:{self.password}@127.0.0.1:{self.port}/sales"

    def connect(self):
        login = {"user": "analyst", "password": self.password, "database": "sales", "sql_mode": "ANSI_QUOTES"}
        return library("pymysql").connect(host="127.0.0.1", port=self.port, autocommit=True, **login)


@pytest.fixture(scope="session")
def mysql():
    """A MariaDB server of the tests' own, on loopback. Its collation ignores case, accents and trailing spaces."""
    pymysql = library("pymysql")
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not (program and shutil.which("mariadb-install-db")):
        absent("MariaDB is not installed")
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", "--skip-name-resolve"]
        options += ["--innodb-flush-log-at-trx-commit=0", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
        start = [f"CREATE USER analyst IDENTIFIED BY '{PASSWORD}'", "GRANT ALL ON *.* TO analyst"]
        Path(folder, "start.sql").write_text(";\n".join([*start, "CREATE DATABASE sales CHARACTER SET utf8mb4", ""]))
        server = MariaServer(free_port())
        options += ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        options += [f"--init-file={folder}/start.sql", f"--log-error={folder}/log"]
        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    with suppress(pymysql.OperationalError), server.connect():
                        break
                    sleep(0.05)
                assert process.poll() is None, Path(folder, "log").read_text()
                yield server
            finally:
                process.kill()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A cluster of two executor processes, on loopback."""
    sql = library("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        absent("Spark needs Java, which is not installed")
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.sql.codegen.wholeStage": "false",  # compiling takes longer than these small tables do
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # Spark leaves its own launcher unclosed
        for name, value in {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}.items():
            patch.setenv(name, value)
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = sql.SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def sql_type(dtype):
    if isinstance(dtype, pl.Datetime):
        return "timestamptz" if dtype.time_zone else "timestamp"
    if isinstance(dtype, pl.Decimal):
        return f"numeric({dtype.precision}, {dtype.scale})"
    names = {pl.Float64: "double precision", pl.Float32: "real", pl.Date: "date", pl.Time: "time"}
    names |= {pl.Boolean: "boolean", pl.Duration: "interval", pl.Binary: "bytea"}
    return "bigint" if dtype.is_integer() else names.get(type(dtype), "text")


def creation(name, frame):
    columns = ", ".join(f"{quoted(column)} {sql_type(dtype)}" for column, dtype in frame.schema.items())
    return f"CREATE TABLE {quoted(name)} ({columns})"


@pytest.fixture(scope="session")
def put(request, tmp_path_factory):
    """Put a Polars frame in an engine. Returns `data` and the options that open it."""
    folder, numbers = tmp_path_factory.mktemp("engines"), count()

    def put_in(engine, frame, name=None):
        name = name or f"table{next(numbers)}"
        path = folder / f"file{next(numbers)}"
        if engine == "lazy":
            return frame.lazy(), {}
        if engine == "sqlite":
            library("ibis")
            frame = frame.with_columns(pl.selectors.datetime().dt.replace_time_zone(None))
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.execute(creation(name, frame))
                frame = frame.with_columns(pl.selectors.by_dtype(pl.Float32).cast(pl.String))
                rows = [[str(x) if isinstance(x, date | time | Decimal) else x for x in row] for row in frame.rows()]
                connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * frame.width)})", rows)
            return f"sqlite:///{path}", {"table": name}
        if engine == "postgres":
            library("ibis")
            server = request.getfixturevalue("postgres")
            with server.connect() as connection, connection.cursor() as cursor:
                cursor.execute(creation(name, frame))
                with cursor.copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                    for row in frame.iter_rows():
                        copy.write_row(row)
            return server.url, {"table": name}
        if engine == "mysql":
            library("ibis")
            server, statement = request.getfixturevalue("mysql"), creation(name, frame)
            for usual, own in MYSQL_TYPES.items():
                statement = re.sub(f'" {usual}(?=[,)])', f'" {own}', statement)
            frame = frame.with_columns(
                pl.selectors.datetime().dt.replace_time_zone(None), pl.selectors.float().fill_nan(None)
            )
            with server.connect() as connection, connection.cursor() as cursor:
                cursor.execute(statement)
                places = ", ".join(["%s"] * frame.width)
                cursor.executemany(f"INSERT INTO {quoted(name).replace('%', '%%')} VALUES ({places})", frame.rows())
            return server.url, {"table": name}
        # Parquet keeps a duration as a count of microseconds.
        frame.select(pl.nth(number).alias(f"c{number}") for number in range(frame.width)).write_parquet(path)
        duration = "make_dt_interval(0, 0, 0, c{} / 1e6)" if engine == "spark" else "to_microseconds(c{})"
        columns = [(duration if dtype == pl.Duration else "c{}").format(at) for at, dtype in enumerate(frame.dtypes)]
        if engine == "spark":
            return request.getfixturevalue("spark").read.parquet(str(path)).selectExpr(columns).toDF(*frame.columns), {}
        connection = library("duckdb").connect()
        request.addfinalizer(connection.close)  # before DuckDB 2, a relation does not keep it open
        connection.execute("SET TimeZone = 'UTC'")
        columns = ", ".join(f"{column} AS {quoted(name)}" for column, name in zip(columns, frame.columns, strict=True))
        connection.execute(f"CREATE TABLE {quoted(name)} AS SELECT {columns} FROM read_parquet('{path}')")
        if engine == "duckdb":
            return connection.sql(f"FROM {quoted(name)}"), {}
        return library("ibis").duckdb.from_connection(connection).table(name), {}

    return put_in
