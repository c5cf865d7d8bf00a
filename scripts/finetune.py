#!/usr/bin/env python3
"""Fine-tunes BERT-base on a session's training sample, and prints its strict entity F1.

    finetune.py SESSION/train-1.json TEST.jsonl

Needs torch and transformers. Of nested mentions it learns the outermost.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

MODEL = "google-bert/bert-base-cased"
EPOCHS, BATCH, RATE = 8, 8, 5e-5
Record = dict[str, Any]
Mention = tuple[int, int, str]


def mentions(record: Record) -> set[Mention]:
    return {(entity["start"], entity["end"], entity["label"]) for entity in record["entities"]}


def encode(tokenizer: Any, records: list[Record]) -> tuple[Any, list[list[tuple[int, int, int]]]]:
    """A batch, and for each record each word's first token, start and end."""
    batch = tokenizer([record["text"] for record in records], padding=True, truncation=True, return_tensors="pt")
    words = []
    for row in range(len(records)):
        ids = sorted({word for word in batch.word_ids(row) if word is not None})
        words.append([(batch.word_to_tokens(row, word).start, *batch.word_to_chars(row, word)) for word in ids])
    return batch, words


def tag(record: Record, start: int) -> str:
    around = [mention for mention in mentions(record) if mention[0] <= start < mention[1]]
    if not around:
        return "O"
    first, _, label = max(around, key=lambda mention: (mention[1] - mention[0], mention))
    return ("B-" if first == start else "I-") + label


def decode(words: list[tuple[int, int, int]], tags: list[str]) -> set[Mention]:
    found: list[Mention] = []
    previous = "O"
    for token, start, end in words:
        if tags[token].startswith("I-") and tags[token][2:] == previous[2:]:
            found[-1] = (found[-1][0], end, found[-1][2])
        elif tags[token] != "O":
            found.append((start, end, tags[token][2:]))
        previous = tags[token]
    return set(found)


def main() -> None:
    train: list[Record] = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    with open(sys.argv[2], encoding="utf-8") as lines:
        test: list[Record] = [json.loads(line) for line in lines]
    labels = sorted({label for record in train for *_, label in mentions(record)})
    tags = ["O"] + [prefix + label for label in labels for prefix in ("B-", "I-")]

    transformers.set_seed(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForTokenClassification.from_pretrained(MODEL, num_labels=len(tags))
    # Sentences of like length share a batch, which halves the time spent on padding.
    train.sort(key=lambda record: len(record["text"]))
    batches = [train[at : at + BATCH] for at in range(0, len(train), BATCH)]
    optimiser = torch.optim.AdamW(model.parameters(), lr=RATE, fused=True)
    steps = EPOCHS * len(batches)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    model.train()
    for _ in range(EPOCHS):
        for records in random.sample(batches, len(batches)):
            batch, words = encode(tokenizer, records)
            targets = torch.full_like(batch["input_ids"], -100)
            for row, record in enumerate(records):
                for token, start, _ in words[row]:
                    targets[row, token] = tags.index(tag(record, start))
            model(**batch, labels=targets).loss.backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    model.eval()
    hits = both = 0
    test.sort(key=lambda record: len(record["text"]))
    for at in range(0, len(test), 32):
        batch, words = encode(tokenizer, test[at : at + 32])
        with torch.no_grad():
            best = model(**batch).logits.argmax(-1).tolist()
        for row, record in enumerate(test[at : at + 32]):
            gold, found = mentions(record), decode(words[row], [tags[index] for index in best[row]])
            hits += len(gold & found)
            both += len(gold) + len(found)
    print(round(200 * hits / both, 1))


if __name__ == "__main__":
    main()
