"""Real MariaDB servers for a test."""

import getpass
import subprocess
from contextlib import closing, contextmanager

from tests.support.servers import free_port, running, system_program


class MariaDB:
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
        yield MariaDB(port)
