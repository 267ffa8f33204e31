"""The SavedModel export, and a local server for it."""
