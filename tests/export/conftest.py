"""`engine` is each way to run an export, and `database` each way to run its SQL."""

import database_servers
import pytest
from export_engines import DuckDB, Server, SQLite, run_python, run_sympy

IN_PROCESS = {
    "sqlite": SQLite("sqlite"),
    "duckdb": DuckDB("duckdb"),
    "default-on-sqlite": SQLite(None),
    "default-on-duckdb": DuckDB(None),
}
DATABASES = [*IN_PROCESS, "postgres", "mariadb"]


@pytest.fixture(scope="session")
def postgres():
    with database_servers.postgres() as connection:
        yield Server("postgres", connection)


@pytest.fixture(scope="session")
def mariadb():
    with database_servers.mariadb() as connection:
        yield Server("mysql", connection)


@pytest.fixture(params=DATABASES, scope="session")
def database(request):
    return IN_PROCESS.get(request.param) or request.getfixturevalue(request.param)


@pytest.fixture(params=["python", "sympy", *DATABASES], scope="session")
def engine(request):
    engines = {"python": run_python, "sympy": run_sympy} | IN_PROCESS
    return engines.get(request.param) or request.getfixturevalue(request.param)
