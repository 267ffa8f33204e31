import pytest

from keras_deepnmt.documents.plain_text import looks_wrapped


def test_paragraphs_are_translated_whole_and_wrapped_again(translate, lines):
    source = "Dogs\n====\n\nA big red dog\nruns.\n\n - a cat\n   sits\n - a cow\n> a hen\n> eats\n"
    assert lines(source, "wrapped") == [
        "Dogs",
        "A big red dog runs.",
        "a cat sits",
        "a cow",
        "a hen eats",
    ]
    answers = ["Hunde", "Ein roter Hund rennt.", "eine Katze sitzt", "eine Kuh", "ein Huhn frisst"]
    assert translate(source, "wrapped", answers) == (
        "Hunde\n====\n\nEin roter\nHund rennt.\n\n - eine Katze\n   sitzt\n - eine Kuh\n"
        "> ein Huhn\n> frisst\n"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man in a red\nshirt is riding a\nbicycle.\n\nTwo dogs play in\nthe snow.", True),
        ("A man rides.\nTwo dogs play\nA cat sits.", False),
        ("a man rides\ntwo dogs play\na cat sits .", False),
        ("Open file\nsave file\nclose file", False),
        ("", False),
    ],
)
def test_wrapped_text_is_told_from_a_sentence_on_each_line(text, expected):
    assert looks_wrapped(text.split("\n")) is expected


def test_plain_text_is_joined_only_if_it_looks_wrapped(lines):
    assert lines("A red\ndog runs.\n", None) == ["A red dog runs."]
    assert lines("Dogs\n\nCats & cows\n", None) == ["Dogs", "Cats &amp; cows"]
