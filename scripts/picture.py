"""Remakes docs/dashboard.png: the real binary, paused at a review in a fork of the recorded demo.

An argument names another session to show. Needs pyte, Pillow and the DejaVu fonts.
"""

import sys
import tempfile
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

from terminal import ROOT, Terminal, build

COLUMNS, ROWS = 156, 34
WIDTH, HEIGHT, MARGIN = 12, 24, 16
INK, PAPER = "#d8dee9", "#16181d"
# Lines and bars are drawn, since no font makes them meet exactly.
ARMS = {"─": "lr", "━": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu"}
BARS = "▏▎▍▌▋▊▉█"
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def draw_symbol(draw: ImageDraw.ImageDraw, x: int, y: int, symbol: str, ink: str) -> bool:
    """Draws a line, a bar or braille dots, and says whether the symbol was one."""
    middle = (x + WIDTH // 2, y + HEIGHT // 2)
    if symbol in ARMS:
        ends = {"l": (x, middle[1]), "r": (x + WIDTH, middle[1]), "u": (middle[0], y), "d": (middle[0], y + HEIGHT)}
        for arm in ARMS[symbol]:
            start, end = sorted([ends[arm], middle])
            draw.line((*start, *end), ink, 4 if symbol == "━" else 2)
    elif symbol in BARS:
        draw.rectangle((x, y + 4, x + WIDTH * (BARS.index(symbol) + 1) // 8, y + HEIGHT - 5), ink)
    elif "\u2800" <= symbol <= "\u28ff":
        for bit, (column, row) in enumerate(BRAILLE_DOTS):
            if ord(symbol[0]) >> bit & 1:
                draw.circle((x + (column + 0.5) * WIDTH / 2, y + (row + 0.5) * HEIGHT / 4), 2, ink)
    else:
        return False
    return True


def render(screen: pyte.Screen) -> Image.Image:
    fonts = [ImageFont.truetype(name, 20) for name in ["DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf"]]
    size = (screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            ink = INK if cell.fg == "default" else f"#{cell.fg}"
            paper = PAPER if cell.bg == "default" else f"#{cell.bg}"
            if cell.reverse:
                ink, paper = paper, ink
            draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), paper)
            if cell.data and not draw_symbol(draw, x, y, cell.data, ink):
                draw.text((x, y), cell.data, ink, fonts[cell.bold])
            if cell.underscore:
                draw.line((x, y + HEIGHT - 2, x + WIDTH, y + HEIGHT - 2), ink)
    return image


def main() -> None:
    bcl = build()
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(
            [str(bcl), "replay", *(str(Path(session).resolve()) for session in sys.argv[1:])],
            Path(folder),
            COLUMNS,
            ROWS,
        )
        terminal.wait("REPLAY")
        terminal.press("$")
        # The last review that would both bring a rule in and take one out.
        while not all(mark in terminal.text() for mark in ["Review ", " + ", " − "]):
            if "reads the first sentences" in terminal.text():
                raise SystemExit("the recording has no such review")
            terminal.press(",")
        terminal.press("f")
        terminal.wait("REVIEW")
        terminal.press("1")
        for _ in range(20):
            if "proposed" in terminal.text():
                break
            terminal.press("]")
        render(terminal.screen).save(ROOT / "docs" / "dashboard.png", optimize=True)
        terminal.quit()


if __name__ == "__main__":
    main()
