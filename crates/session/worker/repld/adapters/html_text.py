"""The text of an HTML fragment, with a table's rows as lines."""

from __future__ import annotations

from html.parser import HTMLParser

# What is inside the last five is for a browser that cannot show them.
_UNSEEN = ("script", "style", "template", "head", "audio", "video", "canvas", "iframe", "noscript")
_BLOCKS = ("p", "div", "br", "tr", "li", "table", "caption", "pre", "hr", "dt", "dd", "summary")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines = [""]
        self._unseen = 0
        self._preformatted = 0
        self._cells_in_row = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass(tag, 1)
        if tag == "tr":
            self._cells_in_row = 0
        elif tag in ("td", "th"):
            self.lines[-1] = self.lines[-1].rstrip() + " | " * bool(self._cells_in_row)
            self._cells_in_row += 1
        elif tag == "li":
            self.lines[-1] += "- "

    def handle_endtag(self, tag: str) -> None:
        self._pass(tag, -1)

    def _pass(self, tag: str, step: int) -> None:
        if tag in _UNSEEN:
            self._unseen = max(0, self._unseen + step)
        if tag == "pre":
            self._preformatted = max(0, self._preformatted + step)
        if tag in _BLOCKS or tag in _HEADINGS:
            self.lines.append("")

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._preformatted:
            self.lines[-1] += data
            return
        needs_space = data[:1].isspace() and self.lines[-1][-1:].strip()
        words = " ".join(data.split())
        self.lines[-1] += " " * bool(needs_space) + words + " " * bool(words and data[-1].isspace())


def of(html: str) -> str:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    return "\n".join(line.rstrip() for line in reader.lines if line.strip())
