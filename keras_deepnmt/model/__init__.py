"""The translation model: embeddings, encoder, decoder and readout."""
