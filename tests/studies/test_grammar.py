import collections
import itertools
import re

from keras_deepnmt.studies import grammar


def test_cases_and_relative_clauses_are_german():
    pairs = {s.english: s.german for s in itertools.islice(grammar.sentences(0), 40_000)}
    assert pairs["The king helped the children."] == "Der König half den Kindern."
    assert pairs["A tired horse helped the cat."] == "Ein müdes Pferd half der Katze."
    assert (
        pairs["The birds that saw the cat slept."] == "Die Vögel, die die Katze sahen, schliefen."
    )


def test_the_agreement_set_changes_one_verb_at_the_stated_distance():
    entries = grammar.agreement_set(seed=2, per_distance=5, excluded={"The dog slept."})
    distances = collections.Counter(entry["errors"][0]["distance"] for entry in entries)
    assert distances == dict.fromkeys(range(1, 19), 5)
    for entry in entries:
        (error,) = entry["errors"]
        right, wrong = (
            re.findall(r"\w+", text) for text in (entry["reference"], error["contrastive"])
        )
        (verb,) = [n for n, pair in enumerate(zip(right, wrong, strict=True)) if len(set(pair)) > 1]
        noun = next(n for n, word in enumerate(right) if n and word[0].isupper())
        assert verb - noun == error["distance"]
