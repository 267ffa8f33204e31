"""Finds the command, reads its flags, and turns a user's mistake into a short message."""

import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType, ModuleType
from typing import NoReturn

from tqdm import tqdm

import keras_deepnmt
from keras_deepnmt.base.errors import InputError, suggestion
from keras_deepnmt.cli import flags
from keras_deepnmt.config.options import Option, declared_options

COMMANDS = (
    "demo",
    "download",
    "train",
    "translate",
    "score",
    "evaluate",
    "export",
    "serve",
    "info",
    "average",
    "rescore",
    "contrastive",
    "compare",
    "import_nematus",
    "export_nematus",
)
_HELP = {"--help", "-h", "-help", "--helpshort", "--helpfull"}
_SHARED_FLAGS = """\
  --preset=NAME,…
      Installed flagfiles, applied in order before all other flags.
  --flagfile=FILE
      Read flags from a file, one a line. What comes later wins."""

log = logging.getLogger(keras_deepnmt.__name__)


class _Console(logging.Handler):
    """Writes to standard error, above the progress bar if there is one."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(label + record.getMessage(), file=sys.stderr)


def main() -> NoReturn:
    """The entry point of `deepnmt`."""
    signal.signal(signal.SIGTERM, _terminate)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


def run(words: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    console, level = _Console(), log.level
    log.addHandler(console)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        _dispatch(words)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has what it wanted, as with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        log.error("%s", error)
        return 1
    except OSError as error:
        log.error("%s%s.", f"{error.filename}: " if error.filename else "", error.strerror or error)
        return 1
    except KeyboardInterrupt as interrupt:
        return 128 + int(getattr(interrupt, "number", signal.SIGINT))
    finally:
        log.removeHandler(console)
        log.setLevel(level)
        log.propagate = True
    return 0


def command_options(name: str) -> dict[str, Option]:
    """Returns the options of a command, by name."""
    module = _module(name)
    left_out = getattr(module, "LEFT_OUT", ())
    return {n: o for n, o in declared_options(*module.OPTIONS).items() if n not in left_out}


def command_summary(name: str) -> str:
    """Returns what a command does, in one line."""
    return _module(name).__doc__ or ""


def _dispatch(words: Sequence[str]) -> None:
    if not words or words[0] in {*_HELP, "help"}:
        print(_overview())
    elif words[0] == "--version":
        print(f"keras-deepnmt {keras_deepnmt.__version__}")
    elif words[0] not in COMMANDS:
        hint = suggestion(words[0], COMMANDS) or " See deepnmt --help."
        raise InputError(f"There is no command {words[0]!r}.{hint}")
    elif _HELP.intersection(words):
        name = words[0]
        print(f"usage: deepnmt {name} [flags]\n\n{command_summary(name)}\n")
        print(flags.describe(command_options(name)), _SHARED_FLAGS, sep="\n")
    else:
        _module(words[0]).run(flags.parse(words[1:], command_options(words[0]), _is_known))


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"keras_deepnmt.cli.{name}")


def _is_known(flag: str) -> bool:
    options = (option for name in COMMANDS for option in command_options(name).values())
    return any(flag in (option.name, *option.aliases) for option in options)


def _overview() -> str:
    rows = [f"  {name:16}{command_summary(name)}" for name in COMMANDS]
    ending = "\n`deepnmt COMMAND --help` lists a command's flags. New here? Try `deepnmt demo`."
    return "\n".join(["usage: deepnmt COMMAND [flags]\n", *rows, ending])


def _terminate(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)  # Unwinds, so that unfinished files are removed.
