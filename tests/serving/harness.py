"""A server on loopback whose model is a stand-in, and clients for any server."""

import contextlib
import functools
import http.client
import json
import math
import socket
import threading

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from keras_deepnmt import SearchConfig, Translator
from keras_deepnmt.base.batching import batches_by_length
from keras_deepnmt.base.scheduling import Task, run_rows
from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.inference.runtime import Alignment, Hypothesis
from keras_deepnmt.serving.rest import METRICS_PATH
from keras_deepnmt.serving.server import Server
from keras_deepnmt.serving.service import Service
from keras_deepnmt.serving.versions import Model, Servable
from keras_deepnmt.vocab.vocabulary import Vocabulary
from scripted import PROFILE, ScriptedRuntime, in_german

MODEL = "/v1/models/deepnmt"
PREDICT = f"{MODEL}:predict"
LONG = "A cat waits. " * 100
SEGMENTS = {"signature_name": "translate_segment"}
WORDS = {
    "en": {"Hund": "dog", "rennt": "runs"},
    "de": {"dog": "Hund", "runs": "rennt"},
    "fr": {"dog": "chien", "runs": "court"},
}


@functools.cache
def vocabulary():
    return Vocabulary.learn(["A dog runs. A Hund rennt. A chien court. A cat waits."] * 9, 330)


class WordForWord(ScriptedRuntime):
    """Stands in for a runtime. It doubts "maybe", fails on "crash", and holds "waits" at `gate`.

    It has two threads, and a batch is one row, so that tests know how many rows wait.
    """

    widest_beam = 100

    def __init__(self, language, languages=None):
        super().__init__(in_german, PROFILE)
        self.source = self.target = vocabulary()
        self.languages = languages
        self.words, self.gate, self.seen = WORDS[language], threading.Event(), []

    def with_tag(self, tag):
        return WordForWord(tag[2:-1], self.languages)

    def search(self, lines, config, prefixes=None, first_line=1):
        task = Task(self._search, config, batches_by_length, 1, 1, 2, config.width)
        return run_rows(task, lines, [len(self.source.encode(line)) + 1 for line in lines])

    def align(self, lines, found, join=True):
        pairs = zip(lines, found, strict=True)
        return [[self._alignment(line, each) for each in group] for line, group in pairs]

    def _search(self, lines, config):
        (line,) = lines
        self.seen.append(line)
        if "waits" in line:
            self.gate.wait(120)
        if "crash" in line:
            raise RuntimeError("out of order")
        for word, translation in self.words.items():
            line = line.replace(word, translation)
        probability = 0.1 if "maybe" in line else 0.9
        texts = [line, f"Ah, {line}", f"Oh, {line}"][: config.n_best]
        finished = "endless" not in line
        return [[self._found(x, probability / n, finished) for n, x in enumerate(texts, 1)]]

    def _alignment(self, line, hypothesis):
        source, target = ([*self.source.segment(x), "</s>"] for x in (line, hypothesis.text))
        diagonal = np.linspace(0, len(source) - 1, len(target)).round().astype(int)
        return Alignment(source, target, np.eye(len(source), dtype="f4")[diagonal], [])

    def _found(self, text, probability, finished):
        ids, score = [*self.target.encode(text), self.target.eos], math.log(probability)
        return Hypothesis(text, ids, score * len(ids), score, finished)


def servable(runtime):
    return Servable(Translator(runtime, SearchConfig(beam_size=3)), 3)


class Client:
    """Speaks HTTP to the server at `address`, which is host:port."""

    def __init__(self, address):
        self.address, self.url, self.headers = address, f"http://{address}", {}

    def send(self, path=PREDICT, body=None, method=None, **headers):
        """Returns the connection, on which the answer is yet to be read."""
        connection = http.client.HTTPConnection(self.address, timeout=120)
        content = json.dumps(body) if isinstance(body, dict) else body
        method = method or ("GET" if body is None else "POST")
        connection.request(method, path, content, self.headers | headers)
        return connection

    def ask(self, *request, **options):
        return answer_to(self.send(*request, **options))

    def metric(self, name, **labels):
        """Returns the sum of the samples that have these labels."""
        with contextlib.closing(self.send(METRICS_PATH)) as connection:
            families = text_string_to_metric_families(connection.getresponse().read().decode())
        samples = (each for family in families for each in family.samples if each.name == name)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())


def predict_request(signature="", name="deepnmt", **inputs):
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2

    return predict_pb2.PredictRequest(
        model_spec={"name": name, "signature_name": signature},
        inputs={key: tf.make_tensor_proto(value) for key, value in inputs.items()},
    )


def answer_to(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response.status, json.load(response)


@contextlib.contextmanager
def running(folder, pairs=(), **options):
    """Serves English to German as "deepnmt", English to French, and a model with no languages.

    Each of `pairs` is a further model, which writes French unless its target is English.
    """
    (folder / "1").mkdir(parents=True, exist_ok=True)
    german = WordForWord("de", ("en", "de"))
    servables = {
        "deepnmt": servable(german),
        "french": servable(WordForWord("fr", ("en", "fr"))),
        "nameless": servable(WordForWord("de")),
    }
    for pair in pairs:
        servables["_".join(pair)] = servable(WordForWord("en" if pair[1] == "en" else "fr", pair))
    models = [
        Model(name, folder, labels={"stable": 1}, load=lambda _, each=each: each).start()
        for name, each in servables.items()
    ]
    with serving(models, **options) as client:
        client.runtime = german
        try:
            yield client
        finally:
            german.gate.set()


@contextlib.contextmanager
def serving(models, **options):
    """Runs a server in a thread, and yields its client."""
    service = Service(ServerConfig(**options), models)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = Client(f"127.0.0.1:{listener.getsockname()[1]}")
        client.server = Server(service, listener)
        thread = threading.Thread(target=client.server.run, args=[[listener]])
        thread.start()
        try:
            assert client.ask("/health") == (200, {"status": "ok"})
            yield client
        finally:
            client.server.should_exit = True
            thread.join()
            service.close()
