import urllib.error

import pytest
import requests
from libretranslatepy import LibreTranslateAPI

PAIR = {"source": "en", "target": "de"}


def test_libretranslatepy_lists_the_languages_and_the_pair_chooses_the_model(stand_in):
    client = LibreTranslateAPI(stand_in.url)
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "fr"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": []},
    ]
    assert client.translate("A dog runs.", "en", "fr") == "A chien court."
    text = "A dog runs.  The café & the dog.\n\nIt runs.\n"
    assert (
        client.translate(text, "en", "de") == "A Hund rennt.  The café & the Hund.\n\nIt rennt.\n"
    )
    assert "It runs." in stand_in.runtime.seen


def test_libretranslatepy_sends_its_key(start, tmp_path):
    (tmp_path / "keys").write_text("sesame")
    url = start(api_key_file=tmp_path / "keys").url
    assert LibreTranslateAPI(url, "sesame").translate("A dog.", "en", "de") == "A Hund."
    with pytest.raises(urllib.error.HTTPError, match="403"):
        LibreTranslateAPI(url, "barley").translate("A dog.", "en", "de")


def test_json_and_both_kinds_of_form_give_the_same_answer(stand_in):
    fields = {"q": "A dog é.", **PAIR, "alternatives": "1"}
    for how in (
        {"json": {**fields, "alternatives": 1}},
        {"data": fields},
        {"data": "q=A dog é.&source=en&target=de&alternatives=1".encode()},
        {"files": {name: (None, value) for name, value in fields.items()}},
    ):
        answer = requests.post(f"{stand_in.url}/translate", **how, timeout=60).json()
        assert answer == {"translatedText": "A Hund é.", "alternatives": ["Ah, A Hund é."]}


def test_a_list_gets_lists_and_auto_takes_the_only_source(stand_in):
    body = {"q": ["A dog.", ""], "source": "auto", "target": "de", "alternatives": 9}
    assert stand_in.ask("/translate", body)[1] == {
        "translatedText": ["A Hund.", ""],
        "alternatives": [["Ah, A Hund.", "Oh, A Hund."], []],
        "detectedLanguage": [{"confidence": 0, "language": "en"}] * 2,
    }


def test_html_keeps_its_tags_round_their_words(stand_in):
    body = {"q": '<p>A <a href="/dog">dog</a> runs.</p>', **PAIR, "format": "html"}
    _, answer = stand_in.ask("/translate", body)
    assert answer == {"translatedText": '<p>A <a href="/dog">Hund</a> rennt.</p>'}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (PAIR, 400, "missing q parameter"),
        ({"q": "a", "source": "en"}, 400, "missing target parameter"),
        ({"q": [1], **PAIR}, 400, "q must be"),
        ({"q": "a", **PAIR, "format": ["pdf"]}, 400, "format is not supported"),
        ({"q": "a", **PAIR, "alternatives": -1}, 400, "alternatives"),
        ({"q": "a", "source": "de", "target": "en"}, 400, "Available: en to de, en to fr"),
        ("q=%E9&source=en&target=de", 400, "UTF-8"),
        ({"q": "a" * 100_001, **PAIR}, 413, "100000 characters (--max_text_characters)"),
        ({"q": "A dog.\n" * 1025, **PAIR}, 413, "1024 sentences"),
    ],
    ids=range(9),
)
def test_a_bad_request_gets_libretranslates_error_shape(stand_in, body, status, cause):
    found, answer = stand_in.ask("/translate", body)
    assert (found, list(answer)) == (status, ["error"])
    assert cause in answer["error"]
