"""Finds the command, reads its flags, and turns a user's mistake into a short message."""

import logging
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import keras_deepnmt
from keras_deepnmt.base.errors import InputError, installing, suggestion
from keras_deepnmt.base.progress import discard, show
from keras_deepnmt.cli import flags, runtime
from keras_deepnmt.cli.common import Command
from keras_deepnmt.config.options import Option
from keras_deepnmt.config.user_modules import import_user_modules

# Where each is in this package. Only the module of the one that runs is imported.
COMMANDS = {
    "demo": "training:run_demo",
    "download": "corpora:run_download",
    "prepare": "corpora:run_prepare",
    "train": "training:run_train",
    "translate": "translate:run_translate",
    "score": "evaluation:run_score",
    "evaluate": "evaluation:run_evaluate",
    "export": "models:run_export",
    "serve": "serve:run_serve",
    "info": "models:run_info",
    "average": "models:run_average",
    "rescore": "evaluation:run_rescore",
    "contrastive": "evaluation:run_contrastive",
    "compare": "training:run_compare",
    "import_nematus": "models:run_import_nematus",
    "export_nematus": "models:run_export_nematus",
}
_HELP = {"--help", "-h", "-help", "--helpshort", "--helpfull"}

log = logging.getLogger(keras_deepnmt.__name__)


class _Console(logging.Handler):
    """Writes to standard error, above the progress bar if there is one."""

    timestamped = False

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        show(label + record.getMessage(), self.timestamped and record.levelno < logging.ERROR)


def main() -> NoReturn:
    """The entry point of `deepnmt`."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
            # SystemExit unwinds the stack, so that unfinished files are removed.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:]))


def run(words: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    name = words[0] if words else ""
    console, level = _Console(), log.level
    log.addHandler(console)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        _dispatch(words, console)
        sys.stdout.flush()
    except BrokenPipeError as error:  # The reader has what it wanted, as with `| head`.
        discard(sys.stdout)
        if error.filename:  # Named by `atomic_file`.
            log.error("The output's reader went away, so %s was not written.", error.filename)
            return 128 + signal.SIGPIPE
    except KeyboardInterrupt as interrupt:
        return 128 + int(getattr(interrupt, "number", signal.SIGINT))
    except Exception as error:
        if not (message := _explanation(error, name)):
            raise
        log.error("%s", message)
        return 1
    finally:
        log.removeHandler(console)
        log.setLevel(level)
        log.propagate = True
    return 0


def command_options(name: str) -> dict[str, Option]:
    """Returns the options of a command, by name."""
    return _command(name).options


def command_summary(name: str) -> str:
    """Returns what a command does, in one line."""
    return _command(name).summary


def _dispatch(words: Sequence[str], console: _Console) -> None:
    wants_help = not words or words[0] == "help" or bool(_HELP.intersection(words))
    name = next((word for word in words if word not in {*_HELP, "help"}), None)
    if name is None:
        print(_overview())
    elif name == "--version":
        print(f"keras-deepnmt {keras_deepnmt.__version__}")
    elif name not in COMMANDS:
        hint = suggestion(name, COMMANDS) or " See deepnmt --help."
        raise InputError(f"There is no command {name!r}.{hint}")
    elif wants_help:
        usage = f"usage: deepnmt {name} [flags]"
        listed = flags.describe(command_options(name), full="--helpfull" in words)
        print(f"{usage}\n\n{command_summary(name)}\n{_command(name).examples}{listed}")
    else:
        command = _command(name)
        console.timestamped = command.resumes
        values = flags.parse(words[1:], command.options, _is_known, keep_presets=command.resumes)
        if user_modules := values.get("user_module"):  # They import TensorFlow, so it goes first.
            runtime.start_tensorflow(training=command.trains)
            import_user_modules(user_modules)
        if not command.resumes:
            values.pop("user_module", None)
        command.run(values)


def _explanation(error: Exception, command: str) -> str | None:
    """Returns the cause and remedy of an error, unless it is a bug."""
    if runtime.lacks_cuda_compiler(error.__cause__ or error):
        return (
            "TensorFlow found a GPU but not CUDA's compiler files (libdevice). Install"
            " keras-deepnmt[gpu], or set XLA_FLAGS=--xla_gpu_cuda_data_dir to your CUDA folder."
        )
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith(log.name):
        library = str(error.name).partition(".")[0]
        return f"deepnmt {command} needs {library} for this. {installing(library)}"
    if memory := runtime.exhausted_memory(error):
        remedy = (
            "Raise --accumulation_steps, which keeps the update the same, or lower the batch or"
            " the model's size; a run resumes from its last checkpoint"
            if _command(command).trains
            else "Use a lower --batch_size or --beam_size, or a smaller model"
        )
        return f"Out of {memory}. {remedy}."
    if isinstance(error, OSError):
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}."
    return None


def _command(name: str) -> Command:
    return pkgutil.resolve_name(f"keras_deepnmt.cli.{COMMANDS[name]}")


def _is_known(flag: str) -> bool:
    options = (option for name in COMMANDS for option in command_options(name).values())
    return any({flag, flag.removeprefix("no")} & {each.name, *each.aliases} for each in options)


def _overview() -> str:
    rows = [f"  {name:16}{command_summary(name)}" for name in COMMANDS]
    ending = "\n`deepnmt help COMMAND` lists a command's flags. New here? Try `deepnmt demo`."
    return "\n".join(["usage: deepnmt COMMAND [flags]\n", *rows, ending])
