"""What gRPC shares with REST, through Serving's stubs and with a stand-in for the model."""

import contextlib

import grpc
import pytest
from tensorflow_serving.apis import prediction_service_pb2_grpc

from serving.harness import LONG, predict_request
from support import free_port, wait_for


@contextlib.contextmanager
def predicting(port):
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        yield prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict


def test_grpc_has_rests_limits_and_servings_codes(start):
    port = free_port()
    start(grpc_port=port)
    boastful = predict_request(text=["a"])
    boastful.inputs["text"].tensor_shape.dim[0].size = 2**40
    overfull = predict_request(text=["a"])
    overfull.inputs["text"].string_val.append(b"b")
    for asked, code, cause in (
        (predict_request(name="other", text=["a"]), "NOT_FOUND", "Latest(other)"),
        (predict_request("absent", text=["a"]), "FAILED_PRECONDITION", "absent"),
        (predict_request(text=[1]), "INVALID_ARGUMENT", "DT_STRING"),
        (predict_request(words=["a"]), "INVALID_ARGUMENT", "text"),
        (
            predict_request("score", source=["a"], target=["a", "b"]),
            "INVALID_ARGUMENT",
            "equally long",
        ),
        (predict_request(text=[b"\xff"]), "INVALID_ARGUMENT", "not UTF-8"),
        (overfull, "INVALID_ARGUMENT", "do not fit its shape"),
        (boastful, "RESOURCE_EXHAUSTED", "--max_queued_rows"),
        (
            predict_request("translate_segment", text=[LONG] * 300),
            "RESOURCE_EXHAUSTED",
            "--max_request_tokens",
        ),
    ):
        with pytest.raises(grpc.RpcError) as refusal, predicting(port) as predict:
            predict(asked)
        assert refusal.value.code().name == code and cause in refusal.value.details()


def test_grpc_needs_the_key_and_drops_what_its_client_cancels(start, tmp_path):
    (tmp_path / "keys").write_text("sesame")
    port = free_port()
    server = start(api_key_file=tmp_path / "keys", grpc_port=port)
    server.headers = {"Authorization": "Bearer sesame"}
    request = predict_request("translate_segment", text=[LONG] * 5)
    with predicting(port) as predict:
        assert predict.future(request).code() == grpc.StatusCode.UNAUTHENTICATED
        pending = predict.future(request, metadata=[("authorization", "Bearer sesame")])
        wait_for(lambda: server.metric("deepnmt_queued_rows") == 4)
        pending.cancel()
        wait_for(lambda: server.metric("deepnmt_queued_rows") == 0)
    assert server.metric("deepnmt_errors_total", api="grpc_predict", status="499") == 1
