"""Enqueues a reminder with an id and a delay, through redis-cli, so that it needs no Python package.

Usage: python3 reminders.py ORDER SECONDS
"""

import json
import os
import subprocess
import sys
from urllib.parse import unquote, urlsplit

url = urlsplit(os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"))
if url.password:
    os.environ["REDISCLI_AUTH"] = unquote(url.password)


def enqueue(queue: str, data: object, **options: object) -> None:
    """The element is a marker, the options as one line of JSON, and then the payload."""
    element = "\x01PB" + json.dumps(options) + "\n" + json.dumps(data)
    server = ["-h", url.hostname, "-p", str(url.port or 6379)]
    subprocess.check_output(["redis-cli", "-e", *server, "RPUSH", queue, element])


order, seconds = sys.argv[1], float(sys.argv[2])
# Because of the id, running this twice for one order sends one reminder.
enqueue("reminders", {"order": order}, id=f"reminder-{order}", delay=round(seconds * 1000))
