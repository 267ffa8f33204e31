"""Sends `deepnmt serve` one-sentence requests from many clients, on loopback.

Every answer is compared with that of `deepnmt translate`, whose batched speed is the yardstick.
The clients share the machine with the server.
"""

import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import measuring
from measuring import DEEPNMT


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("--export_dir", required=True)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    flags, words = parser.parse_known_args()  # Any other flag goes to `deepnmt serve`.
    lines = measuring.lines_of(flags.input)
    numbers, memory = iter(range(flags.requests)), []

    def client(_: int) -> list[tuple[float, bool, bool]]:
        connection, results = http.client.HTTPConnection(address), []
        for number in numbers:
            if number % (flags.requests // 10) == 0:
                memory.append(measuring.resident_gigabytes(server.pid))
            row, started = number % len(lines), time.perf_counter()
            body = json.dumps({"inputs": [lines[row]]}).encode()
            connection.request("POST", "/v1/models/deepnmt:predict", body)
            response = connection.getresponse()
            answer = json.load(response).get("outputs", {}).get("translation")
            failed, wrong = response.status != 200, answer != [expected[row]]
            results.append((time.perf_counter() - started, failed, wrong and not failed))
        return results

    translate = [*DEEPNMT, "translate", f"--model={flags.export_dir}"]
    serve = [*DEEPNMT, "serve", f"--export_dir={flags.export_dir}", "--port=0", *words]
    with measuring.workspace(), measuring.Pipe(*translate, first_line=lines[0]) as pipe:
        expected, before = pipe.translate(lines)
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = server.stderr.readline().split("http://")[1].strip()
                started = time.perf_counter()
                with ThreadPoolExecutor(flags.clients) as pool:
                    results = np.concatenate(list(pool.map(client, range(flags.clients))))
                speed = flags.requests / (time.perf_counter() - started)
                memory.append(measuring.resident_gigabytes(server.pid))
            finally:
                server.terminate()
        batched = 2 * len(lines) / (before + pipe.translate(lines)[1])

    failed, wrong = results[:, 1:].sum(0).astype(int)
    percentiles = np.percentile(1000 * results[:, 0], [50, 90, 99])
    rows = [
        ("Requests a second", speed),
        ("`translate`, sentences a second", batched),
        ("Ratio", speed / batched),
        ("Latency in ms: median, 90%, 99%", ", ".join(f"{p:.0f}" for p in percentiles)),
        ("Errors", failed),
        ("Answers that differ from `translate`'s", wrong),
        (
            "Memory in GB after 10%, 50%, 100%",
            ", ".join(f"{m:.2f}" for m in (memory[1], *memory[5::5])),
        ),
    ]
    measuring.print_table([f"{flags.requests:,} requests, {flags.clients} clients", ""], rows)
    sys.exit(int(failed + wrong > 0))


if __name__ == "__main__":
    main()
