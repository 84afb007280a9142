"""`tenq serve` with the real clients: psql, pgbench, psycopg and asyncpg."""

import asyncio
import io
import os
import re
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import asyncpg
import numpy as np
import psycopg
import pytest

import tenq

SCRIPTS = Path(__file__).parents[2] / "bench" / "pgbench"


@pytest.fixture
def folder(monkeypatch):
    """The queues and the socket, whose path must be short. Clients go there and nowhere else."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("TENQ_PASSWORD", raising=False)
    with tempfile.TemporaryDirectory(prefix="tenq it's ", dir="/tmp") as path:
        for name, value in {"TENQ_DIR": path, "PGHOST": path, "PGUSER": "me", "HOME": path}.items():
            monkeypatch.setenv(name, value)
        yield Path(path)


@pytest.fixture
def serve(command, folder, monkeypatch):
    """Starts a server, and returns its process once it is ready."""
    servers = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        server = subprocess.Popen([command, "serve", *arguments], **pipes)
        servers.append(server)
        server.banner = ""
        while "tenq: ready" not in server.banner:
            line = server.stdout.readline()
            assert line, server.stderr.read()
            server.banner += line
        monkeypatch.setenv("PGPORT", re.search(r" -p (\d+)", server.banner)[1])
        return server

    yield start
    for server in servers:
        server.kill()
        assert "Sanitizer" not in server.communicate()[1]


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, **options)


def psql(sql):
    done = run("psql", "-XAt", "-c", sql)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


# ---- psql and pgbench ----


def test_the_printed_lines_work_as_they_stand(serve, monkeypatch):
    _, connect, measure, _ = serve("--port", "6543").banner.splitlines()
    monkeypatch.setenv("PGHOST", os.environ["PGHOST"] + "/elsewhere")
    assert run("sh", "-c", connect + " -At", input="SELECT 7").stdout == "7\n"
    assert "processed: 32/32" in run("sh", "-c", measure.replace("-T 5", "-t 2")).stdout


def test_psql_meets_the_other_users_of_a_queue(serve):
    serve()
    queue = tenq.Queue("q")
    psql("SELECT enqueue('q', '{{1,2},{3,4.5}}')")
    np.testing.assert_array_equal(queue.get(0), np.float32([[1, 2], [3, 4.5]]), strict=True)
    queue.put(np.uint8([7, 255]))
    assert psql("SELECT dequeue('q')") == "{7,255}"
    done = run("psql", "-XAt", input="\\dt\nSELECT put FROM queues;")
    assert "HINT:" in done.stderr and done.stdout == "2\n"


@pytest.mark.parametrize(
    ("script", "options", "items"),
    [
        ("plain", "-M simple", 1),
        ("plain", "-n -M extended", 1),
        ("plain", "-n -M prepared -C", 1),
        ("pipelined", "-n -M extended", 16),
        ("pipelined", "-M prepared", 16),
        ("checked", "-n -M simple", 1),
        ("checked", "-n -M prepared", 1),
        ("transaction", "-n -M prepared", 1),
        ("through", "-n -M prepared", 1),
    ],
)
def test_pgbench_moves_every_item(serve, script, options, items):
    serve(*SCRIPTS.glob(f"{script}.tq"))
    done = run("pgbench", "-c4", "-t25", "-f", SCRIPTS / f"{script}.sql", *options.split())
    assert done.returncode == 0 and "error" not in done.stderr.lower(), done.stderr
    rows = [row.split("|") for row in psql("SELECT name, settled FROM queues").split()]
    assert sum(int(count) for name, count in rows if name != "samples") == 100 * items


# ---- Drivers ----

ARRAYS = {
    "float4": [[1.5, -2.0], [float("inf"), 2.0**-140]],
    "float8": [[[0.1, 1e300]]],
    "int4": [-(2**31), 2**31 - 1],
    "int8": [[2**63 - 1], [-(2**63)]],
    "bool": [[True, False]],
}


@pytest.mark.parametrize(("placeholder", "binary"), [("%s", False), ("%t", False), ("%b", True)])
def test_psycopg_moves_each_type(serve, placeholder, binary):
    serve()
    with psycopg.connect() as connection, connection.cursor(binary=binary) as cursor:
        for _ in range(7):  # it prepares a statement after five runs
            for name, array in ARRAYS.items():
                cursor.execute(f"SELECT enqueue(%s, {placeholder}::{name}[])", ["q", array])
                assert cursor.fetchall() == [(True,)]
                (got,) = cursor.execute(f"SELECT dequeue_{name}(%s, %s)", ["q", 10]).fetchone()
                dtype = np.float32 if name == "float4" else None
                np.testing.assert_array_equal(np.array(got, dtype), np.array(array, dtype))
        array = np.arange(300_000, dtype=">u4").reshape(3, 10, -1).T
        cursor.execute(f"SELECT enqueue_npy('q', {placeholder})", [npy_bytes(array)])
        (got,) = cursor.execute("SELECT dequeue_npy('q')").fetchone()
        np.testing.assert_array_equal(np.load(io.BytesIO(got)), array)
    assert psql("SELECT put, settled FROM queues") == "36|36"


def test_psycopg_transactions_pipelines_and_cancels(serve):
    serve()
    with psycopg.connect() as connection:
        notices = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        connection.cursor().executemany("SELECT enqueue('q', %s)", [([i, 1000],) for i in range(9)])
        assert connection.execute("SELECT dequeue('q')").fetchone() == ([0, 1000],)
        connection.rollback()
        assert "9 enqueued items stand" in notices[-1]
        with connection.pipeline():
            cursors = [connection.execute("SELECT dequeue('q')") for _ in range(9)]
        assert [cursor.fetchone()[0][0] for cursor in cursors] == list(range(9))
        connection.commit()

        over = threading.Event()

        def keep_cancelling():
            while not over.wait(0.02):
                connection.cancel()

        canceller = threading.Thread(target=keep_cancelling)
        canceller.start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute("SELECT dequeue('q')")
        over.set()
        canceller.join()
        connection.rollback()
        connection.execute("SELECT close_queue('q')")
        with pytest.raises(psycopg.errors.NoDataFound):
            connection.execute("SELECT dequeue('q')")


def test_asyncpg_with_a_pool(serve):
    async def use(pool):
        assert await pool.fetchval("SELECT create_queue($1, $2)", "q", 16)
        for name, array in ARRAYS.items():
            assert await pool.fetchval(f"SELECT enqueue($1, $2::{name}[])", "q", array)
            assert await pool.fetchval(f"SELECT dequeue_{name}($1, $2)", "q", 10) == array
        await pool.execute("SELECT enqueue_npy('q', $1)", npy_bytes(np.complex64([1j])))
        with pytest.raises(asyncpg.DatatypeMismatchError):
            await pool.fetchval("SELECT dequeue('q')")
        assert np.load(io.BytesIO(await pool.fetchval("SELECT dequeue_npy('q')"))) == [1j]
        with pytest.raises(asyncio.TimeoutError):
            await pool.fetchval("SELECT dequeue('q')", timeout=0.5)
        waiters = asyncio.gather(*(pool.fetchval("SELECT dequeue('q')") for _ in range(2)))
        await pool.executemany("SELECT enqueue('q', $1)", [([1.0],), ([2.0],)])
        assert sorted(await waiters) == [[1.0], [2.0]]
        async with pool.acquire() as connection, connection.transaction():
            rows = [row async for row in connection.cursor("SELECT * FROM queues", prefetch=1)]
        assert [(row["name"], row["settled"], row["closed"]) for row in rows] == [("q", 8, False)]

    async def main():
        async with asyncpg.create_pool() as pool:
            await use(pool)

    serve()
    asyncio.run(main())


# ---- TCP ----


def make_certificate(folder, name):
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    run("openssl", *request.split(), "-out", paths[0], "-keyout", paths[1], check=True)
    return paths


async def ask_asyncpg(**options):
    connection = await asyncpg.connect(**options)
    try:
        return await connection.fetchval("SELECT 7")
    finally:
        await connection.close()


def test_tcp_needs_the_password(serve, monkeypatch):
    monkeypatch.setenv("TENQ_PASSWORD", "pässword")
    serve("--listen", "127.0.0.1", "--port", "0")
    assert asyncio.run(ask_asyncpg(host="127.0.0.1", password="pässword")) == 7
    psycopg.connect(host="127.0.0.1", password="pässword").close()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(host="127.0.0.1", password="password")
    assert psql("SELECT 1") == "1"


def test_a_tcp_client_that_left_before_its_turn_takes_nothing(serve, monkeypatch):
    monkeypatch.setenv("TENQ_PASSWORD", "secret")
    server = serve("--listen", "127.0.0.1", "--port", "0")
    connection = psycopg.connect(host="127.0.0.1", password="secret", autocommit=True)
    connection.execute("SELECT enqueue('q', 7)")
    server.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, server.pid, os.WSTOPPED)
    connection.pgconn.send_query(b"SELECT dequeue('q')")
    connection.close()
    server.send_signal(signal.SIGCONT)
    assert psql("SELECT 1") == "1"
    assert psql("SELECT dequeue('q', 0)") == "{7}"


def test_tls_is_verified_and_bound_to_the_password(serve, folder):
    certificate, key = make_certificate(folder, "server")
    (folder / "password").write_bytes(b"\xef\xbb\xbftwo words\r\n")
    tls = ["--tls-cert", certificate, "--tls-key", key, "--password-file", folder / "password"]
    serve("--listen", "127.0.0.1", "--port", "0", *tls)
    login = {"host": "127.0.0.1", "password": "two words"}
    assert asyncio.run(ask_asyncpg(**login, ssl="require")) == 7
    strict = {"sslmode": "verify-full", "sslrootcert": certificate, "channel_binding": "require"}
    with psycopg.connect(**login, **strict) as connection:
        array = np.arange(2_000_000)
        connection.execute("SELECT enqueue_npy('q', %s)", [npy_bytes(array)])
        (got,) = connection.execute("SELECT dequeue_npy('q')").fetchone()
        np.testing.assert_array_equal(np.load(io.BytesIO(got)), array)


def test_unsafe_or_mistaken_options_are_refused(command, folder):
    certificate, _ = make_certificate(folder, "one")
    _, other_key = make_certificate(folder, "other")
    (folder / "empty").write_text("\n")
    (folder / "password").write_text("secret")
    tcp = ["--listen", "127.0.0.1", "--port", "0"]
    secret = [*tcp, "--password-file", folder / "password"]
    for arguments, status, message in [
        (tcp, 1, "needs a password"),
        ([*tcp, "--password-file", folder / "empty"], 1, "one line"),
        ([*secret, "--tls-cert", certificate], 2, "go together"),
        ([*secret, "--tls-cert", certificate, "--tls-key", other_key], 1, "mismatch"),
        ([*secret, "--tls-cert", folder / "none", "--tls-key", other_key], 1, "No such file"),
        (["--password-file", folder / "password"], 2, "needs --listen"),
        (["--socket-dir", folder / ("x" * 100)], 1, "shorter --socket-dir"),
    ]:
        done = run(command, "serve", *arguments)
        assert done.returncode == status and message in done.stderr, done.stderr


# ---- Ending ----


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_committed_item_is_lost_with_the_server(serve, folder, ending):
    server = serve()
    connection = psycopg.connect()
    for i in range(3):
        connection.execute("SELECT enqueue('q', %s)", [i])
    connection.execute("SELECT dequeue('q')")
    connection.commit()
    connection.execute("SELECT dequeue('q')")
    server.send_signal(ending)
    assert server.wait() == (0 if ending == signal.SIGTERM else -ending)
    assert (folder / ".s.PGSQL.5432").exists() == (ending == signal.SIGKILL)
    connection.close()
    serve()
    assert psql("SELECT dequeue('q'); SELECT dequeue('q'); SELECT dequeue('q', 0)") == "{1}\n{2}"


def test_a_killed_server_can_be_restarted_on_its_port_at_once(serve, monkeypatch):
    monkeypatch.setenv("TENQ_PASSWORD", "secret")
    server = serve("--listen", "127.0.0.1", "--port", "0")
    assert psql("SELECT 1") == "1"
    server.kill()
    server.wait()
    serve("--listen", "127.0.0.1", "--port", os.environ["PGPORT"])
    psycopg.connect(host="127.0.0.1", password="secret").close()


def test_a_program_that_fails_ends_the_server(serve, folder):
    (folder / "add.tq").write_text(
        "queue a(shared=true)\nqueue b(shared=true)\n"
        "program add { enqueue(b, dequeue(a) + [1, 2]) }"
    )
    server = serve(folder / "add.tq")
    assert psql("SELECT enqueue('a', ARRAY[10, 20]); SELECT dequeue('b')") == "t\n{11,22}"
    run("psql", "-X", "-c", "SELECT enqueue('a', ARRAY[1, 2, 3])")
    assert server.wait() == 1
    assert "add.tq:3" in server.stderr.read()


def test_outputs_are_served_after_the_programs_have_ended(serve):
    server = serve(SCRIPTS / "through.tq")
    psql("SELECT enqueue('samples', '{1,-2}'); SELECT close_queue('samples')")
    assert psql("SELECT dequeue('results')") == "{0.5,-1}"
    assert "has ended" in run("psql", "-X", "-c", "SELECT dequeue('results')").stderr
    server.terminate()
    assert server.wait() == 0
