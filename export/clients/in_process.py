"""Translates sentences with an export. Needs only tensorflow and tensorflow-text.

python in_process.py exports/1 "A dog runs." "Two cats sleep."
"""

import sys

import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the tokeniser's operations.

folder, *sentences = sys.argv[1:]
model = tf.saved_model.load(folder)
outputs = model.signatures["serving_default"](text=tf.constant(sentences, tf.string))
for translation in outputs["translation"].numpy():
    print(translation.decode())
