"""General utilities: errors, atomic files, batching and progress. None imports TensorFlow."""
