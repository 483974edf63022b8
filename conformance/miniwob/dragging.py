"""Tasks that are done by dragging, scrolling, and moving sliders."""

import re

from clicking import position
from player import Player, controls_in, plays


@plays("drag-box")
def box(p: Player) -> None:
    small, large = p.all("clickable")
    p.click(small, drag_to=large.ref)
    p.submit()


@plays("drag-circle", "drag-single-shape")
def shape(p: Player) -> None:
    (direction,) = p.asked("(left|right|up|down)")
    x, y = {"left": (-25, 8), "right": (60, 8), "up": (8, -25), "down": (8, 60)}[direction]
    item = p.all("clickable")[0]
    p.click(f"{item.ref}", drag_to=f"{item.ref} >> at={x},{y}")
    p.submit()


@plays("drag-items")
def reorder(p: Player) -> None:
    items = p.all("clickable")
    start = [item.name for item in items].index(p.asked(r"Drag (\w+)")[0])
    (where,) = p.asked("(top|bottom|up|down|\\d\\w\\w)\\b")
    ends = {"top": 0, "bottom": len(items) - 1, "up": start - 1, "down": start + 1}
    p.click(items[start], drag_to=items[ends[where] if where in ends else position(where)].ref)


@plays("drag-items-grid")
def reorder_grid(p: Player) -> None:
    items = p.all("clickable")
    name, where = p.asked(r"Drag (\w+) (.*)")
    start = [item.name for item in items].index(name)
    if "by one" in where:
        end = start + {"up": -3, "down": 3, "left": -1, "right": 1}[where.split()[0]]
    else:
        row = 0 if "top" in where else 2 if "bottom" in where else 1
        end = 3 * row + (0 if "left" in where else 2 if "right" in where else 1)
    p.click(items[start], drag_to=items[end].ref)


@plays("drag-sort-numbers")
def sort(p: Player) -> None:
    for place in range(3):
        items = controls_in(p.tree())[place:-1]
        least = min(items, key=lambda item: int(item.name))
        if least != items[0]:
            p.click(least, drag_to=items[0].ref)
    p.submit()


@plays("resize-textarea")
def resize(p: Player) -> None:
    corner = p.all("clickable")[-1]
    move = 30 if "larger" in p.goal else -15
    x, y = (move, 8) if "width" in p.goal else (8, move)
    p.click(f"{corner.ref} >> at=8,8", drag_to=f"{corner.ref} >> at={x},{y}")
    p.submit()


@plays("highlight-text", "highlight-text-2")
def highlight(p: Player) -> None:
    paragraphs = [line for line in p.tree().splitlines() if not controls_in(line)]
    nth = re.search(r"\d\w\w", p.goal)
    p.click(f'text="{paragraphs[position(nth[0]) if nth else 0]}"', count=3)
    p.submit()


@plays("scroll-text-2")
def scroll(p: Player) -> None:
    p.click(p.all("textbox")[0], scroll=10_000 if "bottom" in p.goal else -10_000)
    p.submit()


def slide(p: Player, index: int, wanted: int) -> None:
    """These sliders have no role, and show their value as text beside them."""
    p.click(p.all("clickable")[index])
    distance = wanted - int(re.findall(r"(?m)^-?\d+$", p.tree())[index])
    for _ in range(abs(distance)):
        p.key("ArrowRight" if distance > 0 else "ArrowLeft")


@plays("use-slider", "use-slider-2")
def sliders(p: Player) -> None:
    for index, wanted in enumerate(re.findall(r"-?\d+", p.goal)):
        slide(p, index, int(wanted))
    p.submit()


@plays("form-sequence")
def slider_and_box(p: Player) -> None:
    wanted, nth = p.asked(r"Select (\S+) .* the (\d\w\w)")
    slide(p, 0, int(wanted))
    p.click(p.all("checkbox")[position(nth)])
    p.submit()
