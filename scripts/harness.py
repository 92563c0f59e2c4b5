"""What the benchmarks share: a Valise on loopback, a client, and ways to measure."""

import base64
import http.client
import json
import os
import subprocess
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
PROJECT = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("VALISE", PROJECT / "target/release/valise")


class Client:
    """One connection that is kept alive. Each user's password is the name."""

    def __init__(self, address: str, user: str | None = None) -> None:
        self.address, self.home, self.last_used = address, f"/DAV/home/{user}/", 0.0
        self.connection = http.client.HTTPConnection(address, timeout=600, blocksize=1 << 20)
        credentials = base64.b64encode(f"{user}:{user}".encode()).decode()
        self.headers = {"Authorization": f"Basic {credentials}"} if user else {}

    def open(
        self, method: str, path: str, body: bytes | Iterable[bytes] | None = None, **headers: str
    ) -> http.client.HTTPResponse:
        """A relative path is in the user's home."""
        if time.monotonic() - self.last_used > 2:  # Virtuoso soon drops an idle connection.
            self.connection.close()
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        target = path if path.startswith("/") else self.home + path
        self.connection.request(method, target, body, self.headers | named)
        response = self.connection.getresponse()
        assert response.status < 300, (method, path, response.status, response.read()[:300])
        self.last_used = time.monotonic()
        return response

    def send(
        self, method: str, path: str, body: bytes | Iterable[bytes] | None = None, **headers: str
    ) -> bytes:
        return self.open(method, path, body, **headers).read()

    def succeeds(self, method: str, path: str, body: bytes | None = None) -> bool:
        try:
            self.send(method, path, body)
        except (AssertionError, ConnectionError):
            return False
        return True

    def ask(self, query: str) -> bytes:
        form = urllib.parse.urlencode({"query": query}).encode()
        types = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept": "application/sparql-results+json",
        }
        return self.send("POST", "/sparql", form, **types)

    def select(self, query: str) -> list[list[str]]:
        return rows(self.ask(query))

    def count(self, graph: str) -> int:
        return int(self.select(f"SELECT (COUNT(*) AS ?n) FROM <{graph}> {{ ?s ?p ?o }}")[0][0])


def rows(answer: bytes) -> list[list[str]]:
    """Sorted, each in the order of its variables' names."""
    bindings = json.loads(answer)["results"]["bindings"]
    return sorted([row[name]["value"] for name in sorted(row)] for row in bindings)


@dataclass
class Valise:
    pid: int
    address: str
    data: Path
    env: dict[str, str]

    def command(self, *words: str, stdin: str = "") -> None:
        command = [str(BINARY), *words, f"--data={self.data}"]
        subprocess.run(
            command, env=self.env, input=stdin, text=True, stdout=subprocess.DEVNULL, check=True
        )

    def user(self, name: str) -> Client:
        self.command("user", "add", name, "--password-stdin", stdin=name)
        return Client(self.address, name)

    def metric(self, name: str) -> int:
        page = Client(self.address, "admin").send("GET", "/metrics").decode()
        return int(page.partition(f"\nvalise_{name} ")[2].split()[0])

    def await_index(self) -> None:
        wait_until(lambda: self.metric("pending_resources") == 0)

    def await_rest(self) -> None:
        """Waits until work in the background, such as indexing text, has ended."""

        def ticks() -> int:
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return int(fields[11]) + int(fields[12])

        def is_at_rest() -> bool:
            before = ticks()
            time.sleep(2)
            return ticks() - before < 5

        wait_until(is_at_rest)

    def megabytes(self) -> float:
        """RssAnon of the server and its children."""
        pids, kilobytes = [str(self.pid)], 0
        for children in Path(f"/proc/{self.pid}/task").glob("*/children"):
            with suppress(OSError):
                pids += children.read_text().split()
        for pid in pids:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{pid}/status").read_text()
                kilobytes += int(status.partition("RssAnon:")[2].split()[0])
        return kilobytes * 1024 / 1e6


@contextmanager
def valise(data: Path, *flags: str, **variables: str) -> Iterator[Valise]:
    command = [str(BINARY), "serve", "--listen=127.0.0.1:0", f"--data={data}", *flags]
    env = {"VALISE_ADMIN_PASSWORD": "admin", "VALISE_LOG_LEVEL": "warn"} | variables
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = process.stdout.readline().strip().rpartition("/")[2]
            yield Valise(process.pid, address, data, env)
        finally:
            process.terminate()


@contextmanager
def meanwhile(work: Callable[[], T], pause: float) -> Iterator[list[T]]:
    """Repeats `work` on another thread, and gathers what it returns."""
    results: list[T] = []
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(pause):
            results.append(work())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
        assert thread.is_alive(), "the work on the side failed"
    finally:
        done.set()
        thread.join()


def timed(work: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    started = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - started


def wait_until(holds: Callable[[], object]) -> None:
    started = time.monotonic()
    while not holds():
        waited = time.monotonic() - started
        assert waited < 600, "it never happened"
        time.sleep(min(1, 0.01 + waited / 20))


def photo(number: int) -> bytes:
    """8 KB with EXIF, different for each number."""
    picture = (PROJECT / "fixtures/image/photo.jpg").read_bytes()
    return (picture + str(number).encode()).ljust(8_000, b"\0")
