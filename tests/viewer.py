"""Running `rgbconv view`, and talking to it."""

import http.client
import json
import subprocess
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from support import COMMAND


class Server(NamedTuple):
    address: str
    process: subprocess.Popen

    def send(self, path, body=None, headers=None):
        """Returns the response, with its `body` read. A path is relative to the page."""
        address = urlsplit(self.address)
        connection = http.client.HTTPConnection(address.netloc, timeout=60)
        path = path if path.startswith("/") else address.path + path
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, path, **state):
        return json.loads(self.send(path, json.dumps({"photo": "sample", **state})).body)


@contextmanager
def viewing(*arguments, opens_browser=False, **settings):
    command = [*COMMAND, "view", *map(str, arguments)]
    if not opens_browser:
        command.append("--no-browser")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **settings) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield Server(address, process)
        finally:
            process.terminate()
