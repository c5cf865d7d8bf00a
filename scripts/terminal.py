"""Drives the real binary in a pseudo-terminal. Needs pyte."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

import pyte

ROOT = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 600


def build() -> Path:
    """Builds bcl, and gives its path."""
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "bcl"


class Terminal:
    """One run of bcl, with the default theme, keys and model."""

    def __init__(self, command: list[str], folder: Path, columns: int, rows: int) -> None:
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env={**os.environ, "BCL_CONFIG": os.devnull, "NO_COLOR": ""},
            start_new_session=True,
        )
        os.close(theirs)

    def text(self) -> str:
        return "\n".join(self.screen.display)

    def read(self, seconds: float) -> bool:
        """Takes in what arrives within some seconds, and says whether anything did."""
        if not select.select([self.ours], [], [], seconds)[0]:
            return False
        try:
            self.stream.feed(os.read(self.ours, 1 << 16))
        except OSError as error:
            raise SystemExit(f"bcl has ended:\n{self.text()}") from error
        return True

    def wait(self, pattern: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not re.search(pattern, self.text()):
            if time.monotonic() > deadline:
                raise SystemExit(f"the screen never showed {pattern}:\n{self.text()}")
            self.read(1)

    def press(self, keys: str) -> None:
        """Types keys, and waits until nothing moves."""
        os.write(self.ours, keys.encode())
        self.read(5)
        while self.read(0.5):
            pass

    def quit(self) -> None:
        os.write(self.ours, b"q")
        self.process.wait()
