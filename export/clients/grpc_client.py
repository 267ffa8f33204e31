"""Translates sentences over gRPC, through TensorFlow Serving or `deepnmt serve --grpc_port=8500`.

Needs tensorflow-serving-api.

python grpc_client.py localhost:8500 "A dog runs." "Two cats sleep."
"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, *sentences = sys.argv[1:]
request = predict_pb2.PredictRequest(
    model_spec={"name": "deepnmt"}, inputs={"text": tf.make_tensor_proto(sentences, tf.string)}
)
with grpc.insecure_channel(address) as channel:
    try:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        response = stub.Predict(request, timeout=120)
    except grpc.RpcError as error:
        sys.exit(f"{address}: {error.code().name}: {error.details()}")
for translation in response.outputs["translation"].string_val:
    print(translation.decode())
