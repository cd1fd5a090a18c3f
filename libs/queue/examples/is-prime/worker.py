"""The fourth consumer. It reads a plain list through redis-cli, so that it needs no Python package."""

import json
import math
import os
import subprocess
import time
from urllib.parse import unquote, urlsplit

QUEUE = "isprime-python"
# A question waits here while it is worked on, so that a crash does not lose it.
IN_HAND = QUEUE + ":in-hand"

url = urlsplit(os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"))
if url.password:
    os.environ["REDISCLI_AUTH"] = unquote(url.password)


def redis(*command: str) -> str:
    server = ["-h", url.hostname, "-p", str(url.port or 6379)]
    return subprocess.check_output(["redis-cli", "-e", *server, *command], text=True).strip()


while True:
    question = redis("LINDEX", IN_HAND, "0") or redis("BLMOVE", QUEUE, IN_HAND, "LEFT", "RIGHT", "1")
    if not question:
        continue
    x = json.loads(question)["x"]
    start = time.perf_counter()
    is_prime = x > 1 and all(x % divisor for divisor in range(2, math.isqrt(x) + 1))
    took_ms = (time.perf_counter() - start) * 1000
    print(f"python: {x} is {'prime' if is_prime else 'not prime'} ({took_ms:.3f} ms)", flush=True)
    redis("LPOP", IN_HAND)
