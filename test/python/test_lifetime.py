"""Whichever side ends, no process is left, and the other side is told. The working folder holds fixtures.ts's files."""

import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import scoria

LOAD = "import scoria; model = scoria.load_model('affine.vgf', device='reference'); "

# Opening a named pipe that has no writer blocks the server's main thread, as a hung device would.
HANG = "print(flush=True); scoria.load_model('endless')"


def children(parent):
    tasks = Path(f"/proc/{parent}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def has_ended(process):
    for _ in range(300):
        try:
            if Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.1)
    return False


class Lifetime(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        os.mkfifo("endless")
        cls.addClassCleanup(os.remove, "endless")

    def start(self, script):
        """Runs a client until it has printed a line, and returns it with its server."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        client = self.enterContext(subprocess.Popen([sys.executable, "-c", script], text=True, **pipes))
        self.addCleanup(client.kill)
        client.stdout.readline()
        [server] = children(client.pid)
        time.sleep(0.3)
        return client, server

    def test_a_killed_client_ends_a_busy_server(self):
        client, server = self.start(LOAD + HANG)
        client.kill()
        self.assertTrue(has_ended(server))

    def test_an_interrupted_call_ends_the_server(self):
        script = f"""import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {LOAD}
try: {HANG}
except KeyboardInterrupt: {LOAD}print(model.run([[1.0]])[0])"""
        client, server = self.start(script)
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.communicate()[0], "[3.]\n")
        self.assertTrue(has_ended(server))

    def test_a_killed_server_is_an_error_and_is_replaced(self):
        model = scoria.load_model("affine.vgf", device="reference")
        [server] = children(os.getpid())
        os.kill(server, signal.SIGKILL)
        for _ in range(2):
            with self.assertRaisesRegex(scoria.ServerError, "ended by signal 9"):
                model.run([[1.0]])
        self.assertEqual(scoria.load_model("affine.vgf", device="reference").run([[1.0]])[0], [3])

    def test_a_fork_leaves_the_server_to_its_parent(self):
        script = f"""{LOAD}import os, sys
print(flush=True); input()
if os.fork() == 0:
    try: model.run([[1.0]])
    except scoria.ServerError: print("refused")
    sys.exit()
os.wait(); print(model.run([[1.0]])[0])"""
        client, server = self.start(script)
        self.assertEqual(client.communicate("\n")[0], "refused\n[3.]\n")
        self.assertFalse(Path(f"/proc/{server}").exists())
