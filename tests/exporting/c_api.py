"""Runs an export through TensorFlow's C library alone, with no TensorFlow in Python.

python c_api.py EXPORT INPUT_TENSOR OUTPUT_TENSOR SENTENCE…
"""

import ctypes
import importlib.util
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

STRING, STRING_SIZE = 7, 24  # TF_STRING, and sizeof(TF_TString)


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def main(folder, feed, fetch, *sentences):
    core, text = (
        Path(importlib.util.find_spec(name).origin).parent
        for name in ("tensorflow", "tensorflow_text")
    )
    ctypes.CDLL(str(core / "libtensorflow_framework.so.2"), ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(str(core / "libtensorflow_cc.so.2"), ctypes.RTLD_GLOBAL)

    def call(name, *arguments):
        function = getattr(library, f"TF_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def checked(name, *arguments):
        status = call("NewStatus")
        result = call(name, *arguments, status)
        if library.TF_GetCode(status):
            sys.exit(ctypes.string_at(call("Message", status)).decode())
        return result

    def output(name):
        operation, index = name.split(":")
        return Output(call("GraphOperationByName", graph, operation.encode()), int(index))

    def strings(tensor):
        start = call("TensorData", tensor).value
        return [c_void_p(start + STRING_SIZE * row) for row in range(len(sentences))]

    for name in ("_sentencepiece_tokenizer.so", "_normalize_ops.so"):
        checked("LoadLibrary", os.fsencode(text / "python/ops" / name))
    graph, options, tags = call("NewGraph"), call("NewSessionOptions"), (c_char_p * 1)(b"serve")
    session = checked(
        "LoadSessionFromSavedModel", options, None, os.fsencode(folder), tags, 1, graph, None
    )

    rows = len(sentences)
    given = call("AllocateTensor", STRING, (c_int64 * 1)(rows), 1, c_size_t(STRING_SIZE * rows))
    for place, sentence in zip(strings(given), map(str.encode, sentences), strict=True):
        call("StringInit", place)
        call("StringCopy", place, sentence, c_size_t(len(sentence)))
    found = c_void_p()
    feeds = byref(output(feed)), byref(given), 1
    fetches = byref(output(fetch)), byref(found), 1
    checked("SessionRun", session, None, *feeds, *fetches, POINTER(c_void_p)(), 0, None)
    for place in strings(found):
        size = call("StringGetSize", place).value or 0
        print(ctypes.string_at(call("StringGetDataPointer", place), size).decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
