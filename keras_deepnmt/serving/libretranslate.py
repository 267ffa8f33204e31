"""LibreTranslate's `/translate` and `/languages`. The pair of languages chooses the model."""

import urllib.parse
from typing import Any

import babel
from starlette.exceptions import HTTPException
from starlette.requests import Request

from keras_deepnmt.serving.calls import Call, RequestError
from keras_deepnmt.serving.real_text import TextTranslator
from keras_deepnmt.serving.service import Service
from keras_deepnmt.serving.web import Router, json_object

_INPUT_TYPES = {"text": "text", "html": "markup"}
_MOST_FIELDS = 2000


def add_routes(router: Router) -> None:
    """Adds the two routes. As in LibreTranslate, the key is a parameter, and the list is open."""
    router.add("POST", "/translate", "translate", _translate, keyed=False)
    for method in ("GET", "POST"):  # Older clients post.
        router.add(method, "/languages", "languages", _languages, keyed=False)


def language_name(code: str) -> str:
    """Returns a language's name in English, or its code if that is not known."""
    try:
        return babel.Locale.parse(code.replace("-", "_")).get_display_name("en") or code
    except (ValueError, babel.UnknownLocaleError):
        return code


async def _languages(service: Service, *_: object) -> Any:
    pairs = _pairs(service)
    return [
        {"code": code, "name": language_name(code), "targets": [t for s, t in pairs if s == code]}
        for code in dict.fromkeys(code for pair in pairs for code in pair)
    ]


async def _translate(service: Service, call: Call, request: Request, body: bytes) -> Any:
    given = await _parameters(request, body)
    if not service.keys.admit(given.get("api_key") or request.headers.get("authorization")):
        raise RequestError(403, "Invalid API key")
    for name in ("q", "source", "target"):
        if not given.get(name):
            raise RequestError(400, f"Invalid request: missing {name} parameter")
    is_list = isinstance(given["q"], list)
    texts = given["q"] if is_list else [given["q"]]
    if not all(isinstance(text, str) for text in texts):
        raise RequestError(400, "Invalid request: q must be a string or a list of strings")
    form = str(given.get("format") or "text")
    if form not in _INPUT_TYPES:
        raise RequestError(400, f"{form:.40} format is not supported")
    count = str(given.get("alternatives") or 0)
    if not (count.isdecimal() and len(count) < 10):
        raise RequestError(400, "Invalid request: alternatives must be a whole number, 0 or more")

    source, name = _choose(service, str(given["source"]), str(given["target"]))
    translator = TextTranslator(service, call, service.find(call, name))
    found = await translator.translate(texts, _INPUT_TYPES[form], n_best=int(count) + 1)
    columns: dict[str, list[Any]] = {"translatedText": [each.text for each in found]}
    if int(count):
        columns["alternatives"] = [
            [other for other in dict.fromkeys(each.alternatives) if other != each.text]
            for each in found
        ]
    if given["source"] == "auto":  # Nothing was detected: there was only one to choose.
        columns["detectedLanguage"] = [{"confidence": 0, "language": source}] * len(found)
    return columns if is_list else {name: column[0] for name, column in columns.items()}


async def _parameters(request: Request, body: bytes) -> dict[str, Any]:
    """Reads JSON or a form, and the query. A field that comes several times is a list."""
    kind = request.headers.get("content-type", "").lower()
    if "json" in kind or body.lstrip()[:1] == b"{":
        return {**request.query_params, **json_object(body)}

    async def again() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    try:
        if kind.startswith("multipart/form-data"):
            form = await Request(request.scope, again).form(
                max_files=0, max_fields=_MOST_FIELDS, max_part_size=len(body)
            )
            fields: dict[str, list[Any]] = {name: form.getlist(name) for name in form}
        else:  # Starlette would read as Latin-1 whatever curl has left unescaped.
            fields = urllib.parse.parse_qs(
                body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS
            )
    except UnicodeDecodeError:
        raise RequestError(400, "Invalid request: the form is not in UTF-8") from None
    except (HTTPException, ValueError) as error:
        raise RequestError(400, f"Invalid request: cannot read the form ({error})") from None
    single = {name: values[0] if len(values) == 1 else values for name, values in fields.items()}
    return {**request.query_params, **single}


def _pairs(service: Service) -> dict[tuple[str, str], str]:
    """Returns the first model for each pair of languages."""
    pairs: dict[tuple[str, str], str] = {}
    for name, model in service.models.items():
        if languages := model.newest.languages:
            pairs.setdefault(languages, name)
    return pairs


def _choose(service: Service, source: str, target: str) -> tuple[str, str]:
    """Returns the source language's code and the model's name."""
    pairs = _pairs(service)
    if not pairs:
        raise RequestError(
            400, "No model here records its languages. Export with --source_lang and --target_lang."
        )
    fitting = [
        (s, name)
        for (s, t), name in pairs.items()
        if t.lower() == target.lower() and source.lower() in ("auto", s.lower())
    ]
    if len(fitting) != 1:
        fault = "needs a source: this server detects no language" if fitting else "is not supported"
        known = ", ".join(f"{s} to {t}" for s, t in pairs)
        raise RequestError(400, f"{source:.20} to {target:.20} {fault}. Available: {known}.")
    return fitting[0]
