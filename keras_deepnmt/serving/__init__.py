"""The server: its protocols, its batches and its page."""
