"""Real MariaDB and MySQL servers for a test."""

import getpass
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

from aiops.local import programs
from tests.support.probing import make_connection, prepared
from tests.support.servers import free_port, running, system_program, wait_until

PASSWORD = "pässword-1"


class Server:
    def __init__(self, port):
        self.port = port

    def connect(self, user="root", password=""):
        import pymysql

        address = {"host": "127.0.0.1", "port": self.port, "ssl_disabled": True}
        return pymysql.connect(**address, user=user, password=password, autocommit=True)

    def run(self, *statements):
        """The rows of the last one, as dictionaries."""
        from pymysql.cursors import DictCursor

        with closing(self.connect()) as link:
            cursor = link.cursor(DictCursor)
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())


@contextmanager
def running_mariadb(folder, server_id):
    install = system_program("mariadb-install-db", package="mariadb-server")
    server = system_program("mariadbd", package="mariadb-server")
    common = [
        "--no-defaults",
        f"--datadir={folder / 'data'}",
        f"--user={getpass.getuser()}",
        "--innodb-log-file-size=8M",
        "--innodb-buffer-pool-size=16M",
    ]
    subprocess.run(
        [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"],
        check=True,
        capture_output=True,
    )
    port = free_port()
    listen = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=server.sock"]
    replicate = [f"--server-id={server_id}", "--log-bin=log", "--binlog-format=ROW"]
    with running([server, *common, *listen, *replicate], folder / "mariadb.log", port):
        yield Server(port)


@contextmanager
def running_mysql(folder):
    common = [
        programs.install("mysql", ["mysql-server=8"]) / "bin" / "mysqld",
        "--no-defaults",
        f"--datadir={folder / 'data'}",
        f"--user={getpass.getuser()}",
        "--innodb-redo-log-capacity=8M",
        "--innodb-buffer-pool-size=16M",
    ]
    subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
    port = free_port()
    listen = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=server.sock", "--mysqlx=0"]
    with running([*common, *listen], folder / "mysql.log", port) as process:
        yield Server(port)
        process.kill()


def statements(server, seconds=0):
    return server.run(
        "SELECT id AS id FROM information_schema.processlist "
        f"WHERE user = 'analyst' AND info IS NOT NULL AND time >= {seconds}"
    )


@contextmanager
def analyst_runs(server, *texts, seconds=1):
    """One session runs the statements in turn; the first has run for `seconds`."""
    import pymysql

    with closing(server.connect("analyst", PASSWORD.encode())) as link:

        def work():
            for text in texts:
                with suppress(pymysql.Error):
                    link.cursor().execute(text)

        thread, session = threading.Thread(target=work), link.thread_id()
        thread.start()
        try:
            wait_until(
                lambda: session in [row["id"] for row in statements(server, seconds)], "the query"
            )
            yield session
        finally:
            with suppress(pymysql.Error):
                server.run(f"KILL {session}")
            thread.join()


def account(server, user, access="read", **config):
    config = {"host": "127.0.0.1", "port": server.port, "username": user, "tls": "none"} | config
    return make_connection(f"{user}-{access}", "mysql", config, {"password": PASSWORD}, access)


def ended_by_each_choice(server, target):
    """Which of three idle sessions `end_session` chooses and ends, for each value of `which`."""
    with ExitStack() as stack:
        links = {
            name: stack.enter_context(closing(server.connect("analyst", PASSWORD.encode())))
            for name in ("holder", "forgotten", "pooled")
        }
        for name, statement in (("holder", "orders FOR UPDATE"), ("forgotten", "orders")):
            links[name].begin()
            links[name].cursor().execute(f"SELECT * FROM shop.{statement}")
        stack.enter_context(analyst_runs(server, "SELECT * FROM shop.orders FOR UPDATE", seconds=2))
        names, ended = {link.thread_id(): name for name, link in links.items()}, {}

        def present():
            return {row["Id"] for row in server.run("SHOW PROCESSLIST")} & names.keys()

        for which in ("blocking", "idle", "idle_in_transaction"):
            # InnoDB refreshes its list of transactions only after a tenth of a second unread.
            time.sleep(0.15)
            before = present()
            action, attempt = prepared(
                "end_session", target, which=which, older_than="1s", user="analyst"
            )
            action.apply(attempt)
            gone = wait_until(lambda before=before: before - present(), "a session to end")
            assert gone == names.keys() & dict(attempt.approved.bound["sessions"])
            ended[which] = [names[session] for session in gone]
        return ended
