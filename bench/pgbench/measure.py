"""Runs pgbench against a server of its own, and counts the items that really moved.

measure.py                                    a table of all the scripts
measure.py tenq|postgresql SCRIPT clients=N   items per second
measure.py waiting cpu|memory                 the cost of 1,000 waiting connections
"""

import contextlib
import math
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The harness sets BUILT to BUILD/bench/pgbench.
BUILD = os.environ.get("TENQ_BUILD") or os.path.normpath(
    os.environ.get("BUILT", HERE / "../../build/bench/pgbench") / Path("../..")
)
SECONDS = float(os.environ.get("BENCH_SECONDS", "2"))
WAITERS = 1000

# Nothing is made durable or counted, and the files are in memory.
POSTGRESQL_SETTINGS = [
    "listen_addresses=",
    "fsync=off",
    "synchronous_commit=off",
    "full_page_writes=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "jit=off",
    "autovacuum=off",
    "track_activities=off",
    "track_counts=off",
    "update_process_title=off",
    "plan_cache_mode=force_generic_plan",
    "enable_seqscan=off",
]


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def query(sql):
    return output_of("psql", "-XAtq", "-c", sql)


@contextlib.contextmanager
def scratch_folder():
    """Points all clients at a fresh folder, whatever the user's own settings."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="tenq-pgbench-", dir="/dev/shm") as folder:
        os.environ.update(TENQ_DIR=folder, PGHOST=folder, PGPORT="5432")
        os.environ.update(PGUSER="bench", PGDATABASE="postgres")
        yield folder


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def await_condition(process, condition):
    while not condition():
        if process.poll() is not None:
            sys.exit(f"{process.args[0]} has ended")
        time.sleep(0.02)


def is_ready():
    return subprocess.run(["pg_isready", "-q"], check=False).returncode == 0


@contextlib.contextmanager
def tenq(*arguments):
    with scratch_folder(), running(f"{BUILD}/tenq", "serve", *arguments) as server:
        await_condition(server, is_ready)
        query("SELECT create_queue('bench', 1024)")
        yield server


@contextlib.contextmanager
def postgresql():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not found:
        sys.exit(77)
    with scratch_folder() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            options.update(user="nobody", group="nogroup", extra_groups=[])
            output_of("chown", "nobody", folder)
        initdb = found[-1].with_name("initdb")
        output_of(initdb, "-N", "--no-locale", "-A", "trust", "-U", "bench", "data", **options)
        settings = [f"--{setting}" for setting in POSTGRESQL_SETTINGS]
        command = [found[-1], "-D", "data", "-k", folder, *settings]
        with running(*command, stderr=subprocess.DEVNULL, **options) as server:
            await_condition(server, is_ready)
            query((HERE / "postgresql/schema.sql").read_text())
            yield server


def moved_by_tenq():
    rows = (row.split("|") for row in query("SELECT name, settled FROM queues").split())
    return sum(int(settled) for name, settled in rows if name != "samples")


def moved_by_postgresql():
    return int(query("SELECT last_value - (SELECT count(*) FROM bench) FROM bench_id_seq"))


def measure(script, options, count_moved):
    """Transactions per second, the items that were dequeued, and those per second."""
    duration = str(math.ceil(SECONDS))
    report = output_of("pgbench", "-n", "-j1", "-T", duration, "-f", HERE / script, *options)
    transactions = int(re.search(r"actually processed: (\d+)", report)[1])
    tps = float(re.search(r"tps = ([\d.]+)", report)[1])
    moved = count_moved()
    return tps, moved, moved * tps / transactions


def print_table():
    print(f"{'script':17}{'pgbench options':24}{'tps':>10}{'items moved':>13}{'items/s':>11}")
    for script, options in [
        ("plain.sql", "-M simple -c 16"),
        ("plain.sql", "-M extended -c 16"),
        ("plain.sql", "-M prepared -c 16"),
        ("plain.sql", "-M prepared -c 1"),
        ("plain.sql", "-M simple -c 16 -C"),
        ("pipelined.sql", "-M prepared -c 16"),
        ("checked.sql", "-M prepared -c 16"),
        ("transaction.sql", "-M prepared -c 16"),
        ("through.sql", "-M prepared -c 16"),
    ]:
        with tenq(*(HERE / script).parent.glob(script.replace(".sql", ".tq"))):
            tps, moved, rate = measure(script, options.split(), moved_by_tenq)
        print(f"{script:17}{options:24}{tps:10,.0f}{moved:13,}{rate:11,.0f}", flush=True)


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def cost_of_waiting(what):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    clients = ["pgbench", "-n", "-t1", f"-c{WAITERS}", "-f", HERE / "waiting.sql"]
    with tenq() as server:
        query("SELECT create_queue('nothing')")
        with running(*clients) as waiters:
            descriptors = f"/proc/{server.pid}/fd"
            await_condition(waiters, lambda: len(os.listdir(descriptors)) > WAITERS)
            time.sleep(0.5)
            started, used = time.monotonic(), cpu_seconds(server.pid)
            time.sleep(SECONDS)
            cores = (cpu_seconds(server.pid) - used) / (time.monotonic() - started)
            pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
            # They were all waiting, if each is now served.
            output_of("psql", "-Xq", input="SELECT enqueue('nothing', 1);\n" * WAITERS)
            if waiters.wait() != 0 or moved_by_tenq() != WAITERS:
                sys.exit("not every client got an item")
    return cores if what == "cpu" else pages * resource.getpagesize()


def main(arguments):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that it cleans up
    if not arguments:
        print_table()
    elif arguments[0] == "waiting":
        print(cost_of_waiting(arguments[1]))
    else:
        side, script, clients = arguments
        options = ["-M", "prepared", f"--{clients.replace('clients', 'client')}"]
        if side == "tenq":
            with tenq():
                print(measure(f"{script}.sql", options, moved_by_tenq)[2])
        else:
            with postgresql():
                print(measure(f"postgresql/{script}.sql", options, moved_by_postgresql)[2])


if __name__ == "__main__":
    main(sys.argv[1:])
