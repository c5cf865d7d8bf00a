#!/usr/bin/env python3
"""Fine-tunes BERT-base on a session's training sample, and writes what it finds in TEST as records.

    finetune.py SESSION/train-1.json TEST.jsonl > FOUND.jsonl

Needs torch and transformers. Entities are word tags; of nested mentions it learns the outermost. If
the sample has relations, a second head on the same encoder labels each ordered pair of mentions.
"""

import json
import random
import sys
from itertools import permutations
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn import functional

MODEL = "google-bert/bert-base-cased"
EPOCHS, BATCH, RATE, HEAD_RATE = 10, 8, 7e-5, 1e-3
RELATION_THRESHOLD = 0.35
Record = dict[str, Any]
Mention = tuple[int, int, str]
# A word's first token, start and end.
Word = tuple[int, int, int]


def mentions(record: Record) -> list[Mention]:
    return [(entity["start"], entity["end"], entity["label"]) for entity in record["entities"]]


def tag(record: Record, start: int) -> str:
    around = [mention for mention in mentions(record) if mention[0] <= start < mention[1]]
    if not around:
        return "O"
    first, _, label = max(around, key=lambda mention: (mention[1] - mention[0], mention))
    return ("B-" if first == start else "I-") + label


def decode(words: list[Word], tags: list[str]) -> list[Mention]:
    found: list[Mention] = []
    previous = "O"
    for (_, start, end), here in zip(words, tags, strict=True):
        if here.startswith("I-") and here[2:] == previous[2:]:
            found[-1] = (found[-1][0], end, found[-1][2])
        elif here != "O":
            found.append((start, end, here[2:]))
        previous = here
    return found


class Extractor:
    def __init__(self, train: list[Record]) -> None:
        labels = sorted({label for record in train for *_, label in mentions(record)})
        self.tags = ["O"] + [prefix + label for label in labels for prefix in ("B-", "I-")]
        self.relations = sorted({link["label"] for record in train for link in record.get("relations", [])})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.encoder = transformers.AutoModel.from_pretrained(MODEL, add_pooling_layer=False)
        width = self.encoder.config.hidden_size
        self.tagger = torch.nn.Linear(width, len(self.tags))
        self.linker = torch.nn.Sequential(
            torch.nn.Linear(4 * width, 256), torch.nn.GELU(), torch.nn.Linear(256, max(1, len(self.relations)))
        )

    def read(self, records: list[Record]) -> list[tuple[list[Word], Any]]:
        """Each record's words, and a state for each word."""
        texts = [record["text"] for record in records]
        batch = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", dtype=torch.bfloat16):
            states = self.encoder(**batch).last_hidden_state
        states = functional.dropout(states.float(), 0.1, self.encoder.training)
        read = []
        for row in range(len(records)):
            ids = sorted({word for word in batch.word_ids(row) if word is not None})
            words = [(batch.word_to_tokens(row, word).start, *batch.word_to_chars(row, word)) for word in ids]
            read.append((words, states[row, [token for token, *_ in words]]))
        return read

    def link(self, words: list[Word], states: Any, found: list[Mention]) -> tuple[list[tuple[int, int]], Any]:
        """The ordered pairs, scored from both mentions, their product and the words between them."""

        def pooled(start: int, end: int) -> Any:
            inside = [at for at, (_, first, last) in enumerate(words) if first < end and start < last]
            return states[inside].amax(0) if inside else states.new_zeros(states.shape[1])

        own, pairs = [pooled(start, end) for start, end, _ in found], list(permutations(range(len(found)), 2))
        gaps = [pooled(min(found[a][1], found[b][1]), max(found[a][0], found[b][0])) for a, b in pairs]
        rows = [torch.cat([own[a], own[b], own[a] * own[b], gap]) for (a, b), gap in zip(pairs, gaps, strict=True)]
        return pairs, self.linker(torch.stack(rows))

    def loss(self, record: Record, words: list[Word], states: Any) -> Any:
        tags = torch.tensor([self.tags.index(tag(record, start)) for _, start, _ in words], dtype=torch.long)
        loss = functional.cross_entropy(self.tagger(states), tags, reduction="sum")
        if self.relations and len(record["entities"]) > 1:
            pairs, scores = self.link(words, states, mentions(record))
            gold = {(link["head"], link["tail"], link["label"]) for link in record.get("relations", [])}
            targets = torch.tensor([[float((*pair, label) in gold) for label in self.relations] for pair in pairs])
            loss = loss + functional.binary_cross_entropy_with_logits(scores, targets, reduction="sum")
        return loss

    def fit(self, train: list[Record]) -> None:
        # Sentences of like length share a batch, which halves the time spent on padding.
        train = sorted(train, key=lambda record: len(record["text"]))
        batches = [train[at : at + BATCH] for at in range(0, len(train), BATCH)]
        self.linker[-1].bias.data.fill_(-4.0)
        heads = [*self.tagger.parameters(), *self.linker.parameters()]
        groups = [{"params": self.encoder.parameters(), "lr": RATE}, {"params": heads, "lr": HEAD_RATE}]
        optimiser, steps = torch.optim.AdamW(groups, fused=True), EPOCHS * len(batches)
        schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        self.encoder.embeddings.word_embeddings.requires_grad_(False)
        self.encoder.train()
        for _ in range(EPOCHS):
            for records in random.sample(batches, len(batches)):
                losses = [self.loss(record, *read) for record, read in zip(records, self.read(records), strict=True)]
                torch.stack(losses).mean().backward()
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
        self.encoder.eval()

    def extract(self, text: str, words: list[Word], states: Any) -> Record:
        found, links = decode(words, [self.tags[best] for best in self.tagger(states).argmax(-1)]), []
        if self.relations and len(found) > 1:
            pairs, scores = self.link(words, states, found)
            for row, label in (scores.sigmoid() >= RELATION_THRESHOLD).nonzero().tolist():
                links.append({"head": pairs[row][0], "tail": pairs[row][1], "label": self.relations[label]})
        entities = [{"start": start, "end": end, "label": label} for start, end, label in found]
        return {"text": text, "entities": entities, "relations": links}


def main() -> None:
    train: list[Record] = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    with open(sys.argv[2], encoding="utf-8") as lines:
        test: list[Record] = [json.loads(line) for line in lines]
    transformers.set_seed(1)
    extractor = Extractor(train)
    extractor.fit(train)
    with torch.no_grad():
        for records in (test[at : at + BATCH] for at in range(0, len(test), BATCH)):
            for record, read in zip(records, extractor.read(records), strict=True):
                print(json.dumps(extractor.extract(record["text"], *read)))


if __name__ == "__main__":
    main()
