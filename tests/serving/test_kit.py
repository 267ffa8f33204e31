import json
import re

import yaml
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from keras_deepnmt.config.server import ServerConfig
from keras_deepnmt.serving.rest import METRICS_PATH
from support import ROOT

KIT = ROOT / "export"


def test_the_configuration_agrees_with_itself_and_our_server():
    models = text_format.Parse((KIT / "models.config").read_text(), ModelServerConfig())
    (model,) = models.model_config_list.config
    assert (model.name, model.model_platform) == (ServerConfig.model_name, "tensorflow")
    assert f'path: "{METRICS_PATH}"' in (KIT / "monitoring.config").read_text()

    dockerfile = (KIT / "Dockerfile").read_text().replace("\\\n", "")
    *copied, place = re.search("^COPY (.*)", dockerfile, re.M)[1].split()
    _, *words = json.loads(re.search("^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    flags = dict(word.split("=") for word in words)
    assert [value for flag, value in flags.items() if flag.endswith("_file")] == [
        place + name for name in copied if (KIT / name).is_file()
    ]
    assert int(flags["--rest_api_timeout_in_ms"]) == 1000 * ServerConfig.timeout_seconds
    service = yaml.safe_load((KIT / "compose.yaml").read_text())["services"]["deepnmt"]
    assert service["volumes"][0]["target"] == model.base_path
    assert f"127.0.0.1:{ServerConfig.port}:{flags['--rest_api_port']}" in service["ports"]
