"""Starts PostgreSQL and MariaDB for the tests, each in a scratch folder and on a free loopback port."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pg8000.dbapi
import pymysql
import pytest

HOST = "127.0.0.1"


def program(name):
    """The path of a program. Without it the test is skipped, or fails if .ci/run has demanded them all."""
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]]
    if path := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return path
    stop = pytest.fail if os.environ.get("DEAP_CLUSTER_REQUIRE_PROGRAMS") else pytest.skip
    stop(f"{name} is not installed")


@contextmanager
def _scratch(account):
    """A folder, a port, and the options of a process in that folder. The servers refuse to run as root."""
    # Not under TMPDIR, which their accounts may be unable to enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
        probe.close()
        user = account if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        yield Path(folder), port, {"user": user, "cwd": folder}


@contextmanager
def _connected(command, options, connect):
    log = Path(options["cwd"], "server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, **options) as server,
    ):
        try:
            with closing(_when_ready(server, connect, log)) as connection:
                yield connection
        finally:
            server.terminate()


def _when_ready(server, connect, log):
    for _ in range(600):
        try:
            return connect()
        except (pg8000.dbapi.Error, pymysql.Error):
            if server.poll() is not None:
                break
            time.sleep(0.1)
    raise RuntimeError(f"the server did not start:\n{log.read_text()}")


@contextmanager
def postgres():
    """A connection to a new PostgreSQL server."""
    initdb, server = program("initdb"), program("postgres")
    password = secrets.token_hex()
    with _scratch("postgres") as (folder, port, options):
        (folder / "password").write_text(password)
        setup = ["-U", "tester", "--pwfile=password", "--auth=scram-sha-256", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *setup], check=True, capture_output=True, **options)
        command = [server, "-D", "data", "-F", "-h", HOST, "-p", str(port), "-k", ""]

        def connect():
            connection = pg8000.dbapi.connect("tester", HOST, "postgres", port, password)
            connection.autocommit = True
            return connection

        with _connected(command, options, connect) as connection:
            yield connection


@contextmanager
def mariadb():
    """A connection to a new MariaDB server, whose collation ignores case, accents and trailing spaces."""
    install, server = program("mariadb-install-db"), program("mariadbd")
    password = secrets.token_hex()
    with _scratch("mysql") as (folder, port, options):
        settings = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        subprocess.run([install, *settings, "--skip-test-db"], check=True, capture_output=True, **options)
        (folder / "start.sql").write_text(
            "CREATE DATABASE tests COLLATE utf8mb4_general_ci;\n"
            f"GRANT ALL ON *.* TO tester@'{HOST}' IDENTIFIED BY '{password}';\n"
        )
        address = [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket"]
        command = [server, *settings, *address, "--skip-name-resolve", f"--init-file={folder}/start.sql"]

        def connect():
            return pymysql.connect(
                host=HOST, port=port, user="tester", password=password, database="tests", autocommit=True
            )

        with _connected(command, options, connect) as connection:
            yield connection
