"""Counts what `deepnmt prepare` keeps of real pairs, as they are and with noise added.

A fifth of the noisy corpus is noise, in equal shares of the five kinds that cleaning is for.
`--hard` adds kinds that lengths and scripts can show only in part.
"""

import collections
import csv
import random
from pathlib import Path

import measuring
from keras_deepnmt.formats.parallel import ParallelText
from keras_deepnmt.vocab.normalise import normalise
from measuring import DEEPNMT, run

Pair = tuple[str, str]

KINDS = ("duplicate", "empty", "copy", "script", "third", "four")
HARD_KINDS = ("half", "two", "misaligned")
_SHARES = {"third": 0.025, "four": 0.025}  # These two are the one kind "length ratio".


def spoil(kind: str, pair: Pair, others: list[Pair], foreign: str, rng: random.Random) -> Pair:
    """Makes noise of `pair`. `others` are three more pairs, and `foreign` is in another script."""
    source, target = pair
    return {
        "duplicate": pair,
        "empty": rng.choice([(source, ""), (" ", target)]),
        "copy": rng.choice([(source, source), (target, target)]),
        "script": rng.choice([(source, foreign), (foreign, target)]),
        "third": (source, target[: max(1, len(target) // 3)]),
        "half": (source, target[: max(1, len(target) // 2)]),
        "four": (source, " ".join([target, *(other[1] for other in others)])),
        "two": (source, f"{target} {others[0][1]}"),
        "misaligned": (source, others[0][1]),
    }[kind]


def in_cyrillic(text: str) -> str:
    """Gives each letter a Cyrillic one in its place, so that the length gives nothing away."""
    return "".join(chr(0x430 + ord(each) % 32) if each.isalpha() else each for each in text)


def noisy_corpus(good: list[Pair], kinds: tuple[str, ...], work: Path) -> list[str]:
    """Writes noisy.source and noisy.target, and returns the kind of each line."""
    rng = random.Random(0)
    rows = [("good", pair) for pair in good]
    for kind in kinds:
        for pair in rng.sample(good, int(len(good) * _SHARES.get(kind, 0.05))):
            noise = spoil(kind, pair, rng.sample(good, 3), in_cyrillic(pair[1]), rng)
            rows.append((kind, noise))
    rng.shuffle(rows)
    for side, name in enumerate(("source", "target")):
        (work / f"noisy.{name}").write_text("".join(f"{row[1][side]}\n" for row in rows), "utf-8")
    # Of two equal pairs, the later one is the duplicate.
    seen: set[Pair] = set()
    labels = []
    for kind, pair in rows:
        if kind in ("good", "duplicate"):
            kind = "duplicate" if pair in seen else "good"
            seen.add(pair)
        labels.append(kind)
    return labels


def kept_shares(
    labels: list[str], files: list[Path], language: str, folder: Path
) -> dict[str, float]:
    """Returns the percentage that was kept of each kind, and of the noise of `KINDS` in all."""
    prepare = [*DEEPNMT, "prepare", f"--source={files[0]}", f"--target={files[1]}"]
    prepare += ["--source_lang=en", f"--target_lang={language}", f"--output_dir={folder}"]
    run(*prepare, "--valid_pairs=0", "--test_pairs=0")
    with open(folder / "rejected.tsv", encoding="utf-8-sig", newline="") as file:
        lines = [int(row["place"].split()[-1]) for row in csv.DictReader(file, delimiter="\t")]
    total, dropped = collections.Counter(labels), collections.Counter(labels[n - 1] for n in lines)
    for counts in (total, dropped):
        counts["noise"] = sum(counts[kind] for kind in KINDS)
    return {kind: 100 * (1 - dropped[kind] / count) for kind, count in total.items() if count}


def main() -> None:
    parser = measuring.parser(__doc__)
    parser.add_argument("source", type=Path, help="English")
    parser.add_argument("target", type=Path)
    parser.add_argument("--language", required=True, help="the target's code")
    parser.add_argument("--hard", action="store_true")
    flags = parser.parse_args()
    pairs = ParallelText(flags.source, flags.target)
    good = list(dict.fromkeys((normalise(source), normalise(target)) for source, target in pairs))
    kinds = KINDS + HARD_KINDS * flags.hard
    with measuring.workspace() as work:
        noisy, clean = [work / "noisy.source", work / "noisy.target"], work / "clean"
        as_it_is = kept_shares(noisy_corpus(good, (), work), noisy, flags.language, work / "plain")
        shares = kept_shares(noisy_corpus(good, kinds, work), noisy, flags.language, clean)
        names = ("good", "noise", *kinds)
        row = [f"{len(good):,}", f"{as_it_is['good']:.1f}", *(f"{shares[n]:.1f}" for n in names)]
        measuring.print_table(["Good pairs", "% as it is", *(f"% {n}" for n in names)], [row])


if __name__ == "__main__":
    main()
