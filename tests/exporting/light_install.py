"""Runs `deepnmt` as if only the packages in a requirements file were installed, with their own."""

import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def closure(line, extras=()):
    wanted = Requirement(line)
    if not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in ("", *extras)):
        yield canonicalize_name(wanted.name)
        for own in metadata.requires(wanted.name) or ():
            yield from closure(own, wanted.extras)


if __name__ == "__main__":
    lines = Path(sys.argv.pop(1)).read_text().splitlines()
    installed = {name for line in lines if line[0] != "#" for name in closure(line)}
    for module, owners in metadata.packages_distributions().items():
        if not {"keras-deepnmt", *installed} & set(map(canonicalize_name, owners)):
            sys.modules[module] = None  # Importing it now fails.
    assert sys.modules["tensorflow"] is sys.modules["keras"] is None

    from keras_deepnmt.cli.main import main

    main()
