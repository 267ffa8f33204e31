#!/bin/sh
# TensorFlow's saved_model_cli, with the tokeniser's operations, which it does not load by itself.
#
#   ./saved_model_cli.sh show --dir exports/1 --tag_set serve --signature_def n_best
#   ./saved_model_cli.sh run --dir exports/1 --tag_set serve --signature_def serving_default \
#       --input_exprs 'text=["A dog runs."]'
exec "${PYTHON:-python3}" -c '
import tensorflow_text
from tensorflow.python.tools import saved_model_cli
saved_model_cli.main()
' "$@"
