#!/usr/bin/env python3
"""Crawls 1,000 pages on loopback with pacing off, until all are extracted and can be searched.

wget, which only stores them, does the same crawl beside it. It needs `cargo build --release` and
wget, and fails below 100 pages a second.
"""

import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import BINARY, timed, valise

PAGES, CHILDREN = 1000, 10


def page(number: int) -> bytes:
    """About 6 KB, with JSON-LD and 30 links: to its children, and to earlier pages."""
    chance = random.Random(number)
    children = range(number * CHILDREN + 1, min(PAGES, (number + 1) * CHILDREN + 1))
    others = chance.choices(range(number + 1), k=30 - len(children))
    links = "".join(f'<li><a href="/{it}.html">Page {it}</a>' for it in [*children, *others])
    text = " ".join(f"word{chance.randrange(5000)}" for _ in range(500))
    data = f'{{"@context": "https://schema.org", "@type": "Article", "name": "Page {number}"}}'
    return (
        f"<!DOCTYPE html><title>Page {number}</title>"
        f'<script type="application/ld+json">{data}</script><ul>{links}</ul><p>{text}'
    ).encode()


CONTENT = {f"/{number}.html": page(number) for number in range(PAGES)}


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = CONTENT.get(self.path, b"")
        self.send_response_only(200 if body else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> int:
    site = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    address = f"127.0.0.1:{site.server_port}"
    start, flags = f"http://{address}/0.html", ("--crawl-delay=0", f"--allow-fetch={address}")
    with tempfile.TemporaryDirectory() as folder, valise(Path(folder, "data"), *flags) as server:
        client = server.user("demo")

        def crawl() -> None:
            add = [BINARY, "crawl", "add", start, "/DAV/home/demo/site", "--depth=9", "--wait"]
            subprocess.run([*add, "--data", server.data], check=True)
            server.await_index()

        ours = timed(crawl)
        assert len(client.select("SELECT ?page { ?page a schema:Article }")) == PAGES
        wget = ["wget", "--no-proxy", "--quiet", "--recursive", "--level=9", "-P", folder, start]
        theirs = timed(lambda: subprocess.run(wget, check=True))
        assert len(list(Path(folder, address).iterdir())) == PAGES
    print(f"Valise {PAGES / ours:.0f} pages a second, in {ours / theirs:.1f} times wget's time")
    return PAGES / ours < 100


if __name__ == "__main__":
    sys.exit(main())
