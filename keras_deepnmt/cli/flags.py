"""A command's absl flags: parses its command line, and writes its help."""

import logging
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import absl.flags
from absl.logging import converter

from keras_deepnmt.cli.outputs import refuse_overwriting
from keras_deepnmt.config import flags, presets
from keras_deepnmt.config.merging import merge
from keras_deepnmt.config.options import Option, declared_options

log = logging.getLogger(__name__)

_PRESET = declared_options(presets.PresetOptions)


class _Level(absl.flags.IntegerParser):
    """Takes the name of a logging level as well as absl's number for it."""

    def parse(self, argument: Any) -> int:
        return super().parse(converter.ABSL_NAMES.get(str(argument).upper(), argument))


def parse(
    words: Sequence[str],
    options: Mapping[str, Option],
    is_known: Callable[[str], bool],
    keep_presets: bool = False,
) -> dict[str, Any]:
    """Returns the values that presets, then flagfiles and flags in their order, give.

    Args:
        words: the command line after the command's name.
        options: the command's own options.
        is_known: says whether any command has a flag; in a file, such a flag only gets a warning.
        keep_presets: leaves the presets to the caller, and returns their names as "preset".
    """
    flag_values = command_flags(options)
    skipped, flagfiles = flags.parse(flag_values, words, is_known)
    if (level := flag_values.verbosity) is not None:
        logging.getLogger("keras_deepnmt").setLevel(converter.absl_to_standard(level))
    if skipped:
        names = textwrap.shorten(", ".join(f"--{name}" for name in skipped), 200)
        log.warning("No effect in this command, from a flagfile: %s.", names)

    values = flags.given(flag_values)
    preset = values.pop("preset", ())
    for name in preset:
        if not presets.read(name, options):
            log.warning("--preset=%s has no effect: this command takes none of its flags.", name)
    refuse_overwriting(values, options, flagfiles)
    if keep_presets:
        return values | {"preset": preset}
    return merge(presets.read(preset, options), values)


def describe(options: Mapping[str, Option], full: bool) -> str:
    """Lists flags by topic; if `full`, absl's own and those under Nematus's names too."""
    flag_values = command_flags(options)
    if full:
        return flag_values.get_help()
    topics = dict.fromkeys(each.topic or "Flags" for each in {**options, **_PRESET}.values())
    ending = "\n--helpfull adds --flagfile, --undefok and --verbosity."
    return "\n".join([*map(flag_values.module_help, topics), ending])


def command_flags(options: Mapping[str, Option]) -> absl.flags.FlagValues:
    """Returns a registry of the command's own, since commands give one name different meanings."""
    flag_values = flags.define({**options, **_PRESET}, absl.flags.FlagValues())
    help = "How much to log: debug (1), info (0), warning (-1) or error (-2)."
    absl.flags.DEFINE(
        _Level(), "verbosity", None, help, flag_values, module_name="absl", short_name="v"
    )
    return flag_values
