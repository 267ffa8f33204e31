"""Prints extending.ipynb, the guide in extending.md as a notebook. `make docs` runs this."""

import json
import re
from pathlib import Path

page = (Path(__file__).parent / "extending.md").read_text()
guide = page.partition("\n## On the command line")[0]
cells = []
for number, part in enumerate(re.split(r"(?s)```python\n(.*?)```", guide)):
    code = {"cell_type": "code", "execution_count": None, "outputs": []}
    kind = code if number % 2 else {"cell_type": "markdown"}
    if part.strip():
        cells.append({**kind, "metadata": {}, "source": part.strip().splitlines(keepends=True)})
kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
notebook = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 4}
print(json.dumps(notebook, indent=1, ensure_ascii=False))
