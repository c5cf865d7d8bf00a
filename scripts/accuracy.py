#!/usr/bin/env python3
"""Remakes the tables of docs/accuracy.md.

    accuracy.py DATA WORK [--bcl PATH] [--finetune PYTHON] [--only NAME ...]

DATA holds the public sets under the names in SETS. Sessions and figures are kept in WORK, so an
interrupted run goes on where it stopped. --finetune names a Python that has torch and transformers.
"""

import argparse
import json
import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TEST_SENTENCES = 500
BANDS = [(0.3, 0.6), (0.6, 0.85), (0.85, 0.95), (0.95, 1.01)]
UNRELATED = """pebble whisper ladder candle thunder pillow velvet spoon puzzle shadow mirror anchor blanket
feather needle ribbon bucket carpet marble hammer curtain button envelope basket lantern saddle whistle barrel
sponge chimney pencil wagon balloon cushion drawer fence glove hook jar kite"""


@dataclass(frozen=True)
class Set:
    title: str
    train: str
    dev: str | None
    test: str
    kind: str = "entities"
    # The best figure in Table 1 of the BCL paper.
    paper: str = ""


SETS = {
    "conll03": Set("CoNLL-2003", "conll03/eng.train", "conll03/eng.testa", "conll03/eng.testb", paper="72.8"),
    "mit": Set("MIT restaurant", "mit-restaurant/train.txt", None, "mit-restaurant/test.txt"),
    "politics": Set(
        "CrossNER politics", "crossner/politics/train.txt", "crossner/politics/dev.txt", "crossner/politics/test.txt"
    ),
    "ai": Set("CrossNER AI", "crossner/ai/train.txt", "crossner/ai/dev.txt", "crossner/ai/test.txt"),
    "wnut17": Set("WNUT-17", "wnut17/wnut17train.conll", "wnut17/emerging.dev.conll", "wnut17/emerging.test.annotated"),
    "ncbi": Set("NCBI disease", "ncbi-disease/train.tsv", "ncbi-disease/devel.tsv", "ncbi-disease/test.tsv"),
    "genia": Set("GENIA, nested", "genia/dev.jsonlines", None, "genia/test.jsonlines", paper="52.9"),
    "conll04": Set(
        "CoNLL04",
        "conll04/conll04_train.json",
        "conll04/conll04_dev.json",
        "conll04/conll04_test.json",
        "relations",
        "42.5",
    ),
    "scierc": Set(
        "SciERC", "scierc/scierc_train.json", "scierc/scierc_dev.json", "scierc/scierc_test.json", "relations", "12.1"
    ),
    "nyt": Set("NYT", "nyt/dev_triples.json", None, "nyt/test_triples.json", "relations", "0.9"),
}
# Runs on CoNLL-2003 that differ from the default in one way.
VARIANTS = {
    "seed2": ("Seed 2", ["--seed", "2"]),
    "seed3": ("Seed 3", ["--seed", "3"]),
    "unmutated": ("No mutation", ["--no-mutation"]),
    "train50": ("50 training sentences", ["--max-train", "50"]),
    "train2000": ("2,000 training sentences", ["--max-train", "2000"]),
    "135m": ("SmolLM2-135M", ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct"]),
    "1.7b": ("SmolLM2-1.7B", ["--model", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]),
}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line]


@dataclass
class Bench:
    data: Path
    work: Path
    bcl: Path

    def kept(self, name: str, make: Callable[[], str]) -> Path:
        path = self.work / name
        if not path.exists():
            path.write_text(make(), encoding="utf-8")
        return path

    def test_file(self, key: str) -> Path:
        def draw() -> str:
            records = lines(output(self.bcl, "data", self.data / SETS[key].test, "--to", "jsonl"))
            if len(records) > TEST_SENTENCES:
                records = random.Random(1).sample(records, TEST_SENTENCES)
            return "\n".join(records) + "\n"

        return self.kept(f"{key}.test.jsonl", draw)

    def session(self, key: str, name: str, flags: list[str]) -> Path:
        chosen, session = SETS[key], self.work / name
        command: list[str | Path] = ["run", self.data / chosen.train, "--session", session, *flags]
        command += [] if "--max-train" in flags else ["--max-train", "420"]
        command += ["--dev", self.data / chosen.dev] if chosen.dev else []
        self.kept(
            f"{name}.txt",
            lambda: output(self.bcl, *(["resume", session] if session.exists() else command), "--headless"),
        )
        return session

    def score(self, key: str, source: Path, *flags: str) -> Json:
        name = f"{source.name}{''.join(flags)}.json"
        path = self.kept(name, lambda: output(self.bcl, "eval", source, self.test_file(key), "--json", *flags))
        figures: Json = json.loads(path.read_text())
        return figures

    def found(self, key: str) -> Path:
        session = self.session(key, key, [])
        return self.kept(f"{key}.found.jsonl", lambda: output(self.bcl, "apply", session, self.test_file(key)))

    def finetuned(self, key: str, python: str) -> Path:
        script, sample = Path(__file__).with_name("finetune.py"), self.work / key / "train-1.json"
        return self.kept(f"{key}.bert.jsonl", lambda: output(python, script, sample, self.test_file(key)))

    def shuffled(self, session: Path) -> Path:
        """A pack in which each label has as many rules as before, drawn from all labels."""
        pack = self.work / "shuffled"
        if not pack.exists():
            output(self.bcl, "export", session, "--format", "pack", "--output", pack)
            rule = re.compile(r"^ *- \{text.*$", re.MULTILINE)
            labelled, none, rest = (pack / "rules.yaml").read_text().partition("(none)")
            rules = rule.findall(labelled)
            random.Random(1).shuffle(rules)
            (pack / "rules.yaml").write_text(rule.sub(lambda _: rules.pop(), labelled) + none + rest)
        return pack

    def unrelated(self) -> Path:
        """Ten pinned rules a label leave no room for the model's own."""
        labels = {
            label: {"rules": [{"text": text, "pinned": True} for text in UNRELATED.split()[at::4]]}
            for at, label in enumerate(["LOC", "MISC", "ORG", "PER"])
        }
        rules = self.kept("unrelated.yaml", lambda: json.dumps({"labels": labels}))
        return self.session("conll03", "unrelated", ["--rules", str(rules), "--no-mutation"])

    def calibration(self, key: str) -> str:
        """The share of predictions that are right, in bands of their score."""
        test, found = self.test_file(key), self.found(key)
        scored: list[tuple[float, bool]] = []
        for pair in zip(lines(test.read_text(encoding="utf-8")), lines(found.read_text(encoding="utf-8")), strict=True):
            gold, predicted = (
                [((e["start"], e["end"], e["label"]), e.get("score")) for e in json.loads(line)["entities"]]
                for line in pair
            )
            scored += [(score, mention in dict(gold)) for mention, score in predicted]
        bands = [[right for score, right in scored if low <= score < high] for low, high in BANDS]
        return " | ".join(f"{sum(band) / max(1, len(band)):.2f} of {len(band)}" for band in bands)


def f1(figures: Json) -> str:
    return f"{figures['f1']:.1f} ± {figures['interval']:.1f}"


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def print_set(bench: Bench, key: str, python: str | None) -> None:
    chosen, figures = SETS[key], bench.score(key, bench.found(key), "--predictions")
    plain = bench.score(key, bench.work / key, "--without-rules")
    bert = bench.score(key, bench.finetuned(key, python), "--predictions") if python else None
    peers = [f"{peer[chosen.kind]['f1']:.1f}" if peer else "" for peer in (plain, bert)]
    tokens = int(re.findall(r"(\d+) model tokens", (bench.work / f"{key}.txt").read_text())[0])
    title = chosen.title + (", relations" if chosen.kind == "relations" else "")
    row(
        title, f1(figures[chosen.kind]), *peers, chosen.paper, f"{figures['spans']['f1']:.1f}", f"{round(tokens, -3):,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--bcl", type=Path, default=Path("target/release/bcl"))
    parser.add_argument("--finetune", metavar="PYTHON")
    parser.add_argument("--only", nargs="+", choices=[*SETS, *VARIANTS, "checks"])
    args = parser.parse_args()
    args.work.mkdir(exist_ok=True)
    bench = Bench(args.data, args.work, args.bcl)
    wanted = args.only or [*SETS, *VARIANTS, "checks"]
    keys = [key for key in SETS if key in wanted]

    header("Data", "bcl", "No rules", "Fine-tuned BERT", "The paper's best", "Span F1", "Model tokens")
    for key in keys:
        print_set(bench, key, args.finetune)

    def check(title: str, source: Path, *flags: str) -> None:
        row(title, f1(bench.score("conll03", source, *flags)["entities"]))

    header("Change", "F1")
    for name, (title, flags) in VARIANTS.items():
        if name in wanted:
            check(title, bench.session("conll03", name, flags))
    if "checks" in wanted:
        session = bench.session("conll03", "conll03", [])
        check("The rules applied in f32", session, "--precision", "f32")
        check("The rules shuffled among the labels", bench.shuffled(session))
        check('A run held to unrelated words ("pebble", "ladder")', bench.unrelated())

    header("Score", *(f"{low} to {min(high, 1)}" for low, high in BANDS))
    for key in (key for key in keys if SETS[key].kind == "entities"):
        row(SETS[key].title, bench.calibration(key))


if __name__ == "__main__":
    main()
