"""The `deepnmt` command. Each module in `main.COMMANDS` declares `OPTIONS` and has a `run`."""
