"""Records sessions/demo.jsonl: a real run of the default model on the demo, steered through the dashboard.

The changes are those that a curator might make, chosen by fixed rules so that the script still works
when the run learns something else. Build again afterwards, since the binary embeds the recording.
Arguments go to `bcl run`, such as `--task relations`.
"""

import csv
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from terminal import ROOT, Terminal, build

ENTER, ESCAPE = "\r", "\x1b"
# What the demo's labels mean, beyond what their names suggest.
ADDITIONS = [("CRAFT", "sailing boat"), ("SET", "hand tool")]


def export(bcl: Path, session: Path, kind: str) -> str:
    command = [str(bcl), "export", str(session), "--format", kind]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rules(bcl: Path, session: Path) -> list[dict[str, str]]:
    rows = csv.DictReader(io.StringIO(export(bcl, session, "csv")))
    return [row for row in rows if row["pinned"] == "false" and row["label"] != "(none)" and float(row["weight"]) < 1]


def worth(rule: dict[str, str]) -> tuple[int, int, float]:
    return int(rule["fixes"]) - int(rule["breaks"]), int(rule["right"]) - int(rule["wrong"]), float(rule["weight"])


def steer(terminal: Terminal, row: str, keys: str) -> None:
    """Selects the label or rule that reads `row`, and commits the change that `keys` make."""
    terminal.press(f"/{row}{ENTER}")
    for key in "k" * 20 + "j" * 100:
        if re.search(rf"[▶›][ ◆−]+{re.escape(row)}\*?  ", terminal.text()):
            break
        terminal.press(key)
    terminal.press(keys)
    terminal.press(ENTER)
    terminal.wait(r"\n ✓ ")
    terminal.press(ESCAPE)


def step_to(terminal: Terminal, iteration: int) -> None:
    while not re.search(rf"REVIEW +iteration {iteration} ", terminal.text()):
        terminal.press("n")


def main() -> None:
    bcl = build()
    with tempfile.TemporaryDirectory() as folder:
        session = Path(folder) / "demo"
        terminal = Terminal(
            [str(bcl), "run", "--demo", "--review", "--session", "demo", *sys.argv[1:]], Path(folder), 120, 36
        )
        terminal.wait("REVIEW")
        step_to(terminal, 2)
        steer(terminal, max(rules(bcl, session), key=worth)["rule"], "p")
        step_to(terminal, 4)
        steer(terminal, min(rules(bcl, session), key=worth)["rule"], "v")
        for iteration, (label, text) in zip([6, 8], ADDITIONS, strict=True):
            step_to(terminal, iteration)
            steer(terminal, label, f"a{text}")
        terminal.press("r ")
        terminal.wait("FINISHED")
        terminal.quit()
        recording = export(bcl, session, "session")
    if folder in recording or str(Path.home()) + "/" in recording:
        raise SystemExit("the recording holds a path of this machine")
    (ROOT / "sessions" / "demo.jsonl").write_text(recording, encoding="utf-8")


if __name__ == "__main__":
    main()
