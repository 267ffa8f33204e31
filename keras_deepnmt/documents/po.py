"""Gettext's catalogues and templates. Empty translations are filled, and marked as fuzzy."""

import re
from typing import Any

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.documents.context import Context, Edit, line_starts, spliced
from keras_deepnmt.formats.po import parse_po, plural_forms

_STRINGS = r'[ \t]*".*(?:\n[ \t]*".*)*+'
_HEADER = re.compile(rf'^msgid ""\s*\n(msgstr{_STRINGS})', re.M)
_TRANSLATIONS = re.compile(
    rf"^[ \t]*msgstr(?:\[\d+\])?{_STRINGS}(?:\s*\nmsgstr\[\d+\]{_STRINGS})*+", re.M
)
# An entry's flags, or the line before which they belong.
_FLAGS = re.compile(r"^[ \t]*(?:(#,)|#\||msgctxt|msgid)", re.M)
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=")
_ACCESS_KEY = re.compile(r"([\w ]{0,40}?)((?<!\S)[&_]|&(?=[a-z]))([^\W\d_][^&_;=\n]{0,40})")
_PLACEHOLDER = re.compile("[%{]")


def translate(text: str, context: Context) -> str:
    """Returns the catalogue with a translation for each message."""
    catalogue, lines = parse_po(text, context.name), line_starts(text)
    entries = [entry for entry in catalogue if not entry.obsolete]
    header = _header(catalogue.metadata, any(x.msgid_plural for x in entries), context)
    counts = _counts(header.get("Plural-Forms", ""), context)
    edits = [_header_edit(text, header)] if header != catalogue.metadata else []
    for entry in entries:
        if not (translations := _translations(entry, counts, context)):
            continue
        start = lines[max(entry.linenum - 1, 0)]
        flags, old = _FLAGS.search(text, start), _TRANSLATIONS.search(text, start)
        if not flags or not old:
            raise context.error(entry.linenum or 1, "the entry has no msgstr")
        if not entry.fuzzy:
            edits.append((*flags.span(), "#, fuzzy," if flags[1] else f"#, fuzzy\n{flags[0]}"))
        edits.append((*old.span(), "\n".join(_field(*each) for each in translations.items())))
    return spliced(text, edits)


def _header(old: dict[str, str], has_plurals: bool, context: Context) -> dict[str, str]:
    """Returns the header's fields, with the language, its plural forms and the encoding."""
    new, declared = dict(old), old.get("Language")
    if "charset=utf-8" not in old.get("Content-Type", "").lower():
        new["Content-Type"] = "text/plain; charset=UTF-8"
    if context.target_lang:
        language = context.language(declared)
        new["Language"] = declared or language.replace("-", "_")
    if has_plurals and not _PLURAL_FORMS.search(old.get("Plural-Forms", "")):
        language = context.language(declared)
        try:
            new["Plural-Forms"] = get_plural(language.replace("-", "_")).plural_forms
        except (UnknownLocaleError, ValueError):
            raise InputError(
                f"{context.name} needs a Plural-Forms header, as those of {language} are not known."
            ) from None
    return new


def _counts(header: str, context: Context) -> list[list[int]]:
    """Returns for each plural form the counts that take it."""
    if not (match := _PLURAL_FORMS.search(header)):
        return []
    try:
        forms = plural_forms(header)
    except InputError as error:
        raise InputError(f"{context.name}: {error}.") from None
    return [[n for n, each in enumerate(forms) if each == form] for form in range(int(match[1]))]


def _translations(entry: Any, counts: list[list[int]], context: Context) -> dict[str, str]:
    """Returns an entry's translations by their keywords, or {} if it has them all already."""
    if not entry.msgid_plural:
        return {} if entry.msgstr else {"msgstr": _translated(entry.msgid, context)}
    old = [entry.msgstr_plural.get(form) for form in range(len(counts))]
    shows_count = _PLACEHOLDER.search(entry.msgid) or not _PLACEHOLDER.search(entry.msgid_plural)
    new = {}
    for form, own in enumerate(counts):
        # In Russian the form for 1 is also that for 21, which "One file" does not suit.
        is_singular = 1 in own and 2 not in own and (shows_count or own[-1] == 1)
        source = entry.msgid if is_singular else entry.msgid_plural
        new[f"msgstr[{form}]"] = old[form] or _translated(source, context)
    return {} if all(old) else new


def _translated(message: str, context: Context) -> str:
    """Translates a message. The access key of a label, as in "&Open", goes to its first word."""
    if not (label := _ACCESS_KEY.fullmatch(message)):
        return context.translate_message(message)
    translation = context.translate_message(label[1] + label[3])
    return re.sub(r"^(?=\w)|(?<= )(?=\w)", label[2], translation, count=1)


def _header_edit(text: str, header: dict[str, str]) -> Edit:
    new = _field("msgstr", "".join(f"{name}: {value}\n" for name, value in header.items()))
    old = _HEADER.search(text)
    return (*old.span(1), new) if old else (0, 0, f'msgid ""\n{new}\n\n')


def _field(keyword: str, value: str) -> str:
    """Writes a keyword and its string, with a line of the file for each of the string's."""
    lines = re.findall(r".*\n|.+", value)
    lines = lines if len(lines) == 1 else ["", *lines]
    return f"{keyword} " + "\n".join(f'"{polib.escape(line)}"' for line in lines)
