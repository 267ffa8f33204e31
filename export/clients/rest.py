"""Translates sentences through TensorFlow Serving or `deepnmt serve`. Needs only Python.

python rest.py http://localhost:8501 "A dog runs." "Two cats sleep."
"""

import json
import sys
import urllib.error
import urllib.request

address, *sentences = sys.argv[1:]
request = urllib.request.Request(
    f"{address}/v1/models/deepnmt:predict",
    json.dumps({"instances": sentences}).encode(),
    {"Content-Type": "application/json"},
)
try:
    with urllib.request.urlopen(request) as response:
        for prediction in json.load(response)["predictions"]:
            print(prediction["translation"])
except urllib.error.HTTPError as error:
    sys.exit(f"{error.code}: {error.read().decode()}")
except urllib.error.URLError as error:
    sys.exit(f"{address}: {error.reason}")
