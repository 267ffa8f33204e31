import asyncio
import http.client
import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from keras_deepnmt.serving.batcher import Batcher
from keras_deepnmt.serving.protocol import Predict
from support import COMMAND, ROOT, wait_for

MODEL = "/v1/models/deepnmt"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    exports = tmp_path_factory.mktemp("served")
    shutil.copytree(exported, exports / "1")
    words = ["serve", f"--export_dir={exports}", "--port=0", "--poll_seconds=0.1"]
    process = subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True)
    try:
        announcement = process.stderr.readline()
        assert "at http://127.0.0.1:" in announcement
        address = announcement.split()[-1]

        def ask(path=f"{MODEL}:predict", body=None, **headers):
            connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=120)
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

        yield SimpleNamespace(address=address, ask=ask, exports=exports)
    finally:
        process.kill()
        process.wait()


def test_rows_and_columns_give_the_translations(server, expected):
    lines, translations = [*expected], [*expected.values()]
    for instances in (lines, [{"text": line} for line in lines]):
        _, answer = server.ask(body={"instances": instances})
        assert [row["translation"] for row in answer["predictions"]] == translations
    for inputs in (lines, {"text": lines}):
        assert server.ask(body={"inputs": inputs})[1]["outputs"]["translation"] == translations
    body = {"signature_name": "n_best", "instances": [{"text": {"b64": "/w=="}, "beam_size": 3}]}
    assert server.ask(body=body)[1]["predictions"][0]["count"] == 3


def test_the_rest_client_works(server, expected):
    command = [sys.executable, ROOT / "export/clients/rest.py", server.address, *expected]
    assert subprocess.check_output(command, text=True).splitlines() == [*expected.values()]


def test_status_and_metadata_have_the_servers_shapes(server):
    (entry,) = server.ask(MODEL)[1]["model_version_status"]
    assert (entry["state"], entry["status"]["error_code"]) == ("AVAILABLE", "OK")
    _, metadata = server.ask(f"{MODEL}/versions/{entry['version']}/metadata")
    assert metadata["model_spec"]["version"] == entry["version"]
    signature = metadata["metadata"]["signature_def"]["signature_def"]["n_best"]
    assert signature["inputs"]["beam_size"]["dtype"] == "DT_INT32"


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (f"{MODEL}:predict", "{", 400),
        (f"{MODEL}:predict", {"instances": ["a"], "inputs": ["a"]}, 400),
        (f"{MODEL}:predict", {"instances": [1]}, 400),
        (f"{MODEL}:predict", {"instances": ["a"], "signature_name": "absent"}, 400),
        (f"{MODEL}:predict", {"instances": ["a"], "signature_name": "score"}, 400),
        (f"{MODEL}:predict", {"instances": ["a"] * 1025}, 413),
        (f"{MODEL}/versions/99:predict", {"instances": ["a"]}, 404),
        ("/v1/models/other", None, 404),
        (f"{MODEL}:classify", {}, 400),
    ],
    ids=range(9),
)
def test_a_bad_request_gets_its_status_and_an_error(server, path, body, status):
    found, answer = server.ask(path, body)
    assert (found, list(answer)) == (status, ["error"])


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    assert server.ask(body="", **{"Content-Length": str(2**30)})[0] == 413


def test_a_new_version_takes_over_while_requests_get_their_own_answers(server, expected):
    done = threading.Event()

    def client(line):
        answers = set()
        while not done.wait(0.1):
            answers.add(server.ask(body={"instances": [line]})[1]["predictions"][0]["translation"])
        return answers

    with ThreadPoolExecutor(len(expected)) as pool:
        answers = pool.map(client, expected)
        try:
            shutil.copytree(server.exports / "1", server.exports / "next").rename(
                server.exports / "2"
            )
            wait_for(lambda: server.ask(MODEL)[1]["model_version_status"][0]["version"] == "2")
        finally:
            threading.Timer(0.5, done.set).start()
    assert list(answers) == [{translation} for translation in expected.values()]


def test_waiting_requests_merge_and_overload_is_refused():
    batches = []

    def run(signature, inputs):
        batches.append((signature, inputs["x"]))
        return {"y": np.array(inputs["x"]) * 10}

    async def burst():
        batcher, model = Batcher(1, 3, 5, linger=0), SimpleNamespace(run=run)
        requests = [("a", [1]), ("b", [2]), ("a", [3, 4]), ("a", [5]), ("a", [6])]
        asked = [batcher.predict(model, Predict(name, {"x": x}, True)) for name, x in requests]
        return await asyncio.gather(*asked, return_exceptions=True)

    with ThreadPoolExecutor(1) as pool:  # Playwright leaves an event loop on the main thread.
        *answers, refusal = pool.submit(asyncio.run, burst()).result()
    assert batches == [("a", [1, 3, 4]), ("b", [2]), ("a", [5])]
    assert [answer["y"].tolist() for answer in answers] == [[10], [20], [30, 40], [50]]
    assert refusal.status == 503


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_the_page_translates_and_shows_markup_as_text(server, expected):
    line, translation = next(iter(expected.items()))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        expect.set_options(timeout=60_000)
        page.goto(server.address)
        page.get_by_label("A sentence to translate").fill(line)
        page.keyboard.press("Enter")
        expect(page.locator("#translation")).to_have_text(translation)
        expect(page.locator("#alternatives li")).to_have_count(4)
        weights = page.locator("tr:nth-child(2) td").evaluate_all("all => all.map(c => +c.title)")
        assert sum(weights) == pytest.approx(1, abs=0.02)

        page.get_by_label("A sentence to translate").fill("<img src=x onerror=alert(1)><b>a</b>")
        page.get_by_role("button").click()
        expect(page.locator("tr:first-child")).to_contain_text("<0x3C>")
        assert page.locator("img, b").count() == 0
    assert all(url.startswith(server.address) for url in requested)
