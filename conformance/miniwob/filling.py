"""Tasks that are done by filling in fields."""

import re
from datetime import datetime

from clicking import position
from player import Player, controls_in, plays


def answer(p: Player, text: object) -> None:
    p.type(p.all("textbox")[-1], str(text))
    p.submit()


@plays("enter-text", "enter-text-dynamic")
def text(p: Player) -> None:
    answer(p, p.quoted()[0])


@plays("enter-text-2")
def case(p: Player) -> None:
    answer(p, p.quoted()[0].upper() if "upper" in p.goal else p.quoted()[0].lower())


@plays("enter-password")
def password(p: Player) -> None:
    for field in p.all("textbox"):
        p.type(field, p.quoted()[0])
    p.submit()


@plays("login-user", "login-user-popup")
def login(p: Player) -> None:
    for field, value in zip(p.all("textbox"), p.quoted(), strict=True):
        p.click(field)
        if cancel := p.find("Cancel"):
            p.click(cancel)
        p.type(field, value)
    p.click(p.all("button")[0])


@plays("enter-date")
def date(p: Player) -> None:
    answer(p, datetime.strptime(p.asked(r"Enter (\S+)")[0], "%m/%d/%Y").date())


@plays("enter-time")
def clock(p: Player) -> None:
    answer(p, f"{datetime.strptime(p.asked('Enter (.*M)')[0], '%I:%M %p'):%H:%M}")


@plays("choose-list", "click-scroll-list")
def choose(p: Player) -> None:
    p.type(controls_in(p.tree())[0], p.asked("Select (.*) from")[0])
    p.submit()


@plays("copy-paste", "copy-paste-2")
def copy(p: Player) -> None:
    nth = re.search(r"\d\w\w", p.goal)
    texts = [field.value for field in p.all("textbox") if field.value]
    p.type(next(f for f in p.all("textbox") if not f.value), texts[position(nth[0]) if nth else 0])
    p.submit()


@plays("scroll-text")
def last_word(p: Player) -> None:
    answer(p, re.findall(r"\w+", p.all("textbox")[0].value)[-1])


@plays("find-word")
def word(p: Player) -> None:
    words = re.findall(r"\w+", p.tree().splitlines()[0])
    (nth,) = p.asked(r"the (\w+) word")
    answer(p, words[-1 if nth == "last" else position(nth)])


@plays("text-transform")
def transform(p: Player) -> None:
    answer(p, "".join(p.tree().split("[")[0].split()))


def calculate(left: str, sign: str, right: str) -> int:
    a, b = int(left), int(right)
    return {"+": a + b, "-": a - b, "x": a * b}[sign]


@plays("simple-arithmetic")
def arithmetic(p: Player) -> None:
    answer(p, calculate(*p.tree().split()[:3]))


@plays("simple-algebra")
def algebra(p: Player) -> None:
    left, sign, right, _, result = p.tree().split()[:5]
    for x in map(str, range(-200, 200)):
        if calculate(left.replace("x", x), sign, right.replace("x", x)) == int(result):
            return answer(p, x)


@plays("read-table", "read-table-2")
def table(p: Player) -> None:
    tree = p.tree()
    cells = dict(re.findall(r"(?m)^ +(.*) \| (.*)", tree))
    keys = re.findall(r"value of (.*) into", p.goal) or re.findall(r"(?m)^(.*):\n\[textbox", tree)
    for field, key in zip(p.all("textbox"), keys, strict=True):
        p.type(field, cells[key])
    p.submit()


@plays("multi-layouts", "multi-orderings")
def movie(p: Player) -> None:
    genre, director, year = p.asked(r"for (.*) movies directed by (.*) from year (\d+)")
    values = {"genre": genre, "director": director, "year": year, "date": year}
    tree = p.tree()
    labels = re.findall("genre|director|year|date", tree.lower())
    for field, label in zip(p.all("textbox"), labels, strict=True):
        p.type(field, values[label])
    p.click(controls_in(tree)[-1])


@plays("use-spinner")
def spinner(p: Player) -> None:
    wanted = int(p.asked(r"(-?\d+)")[0])
    for _ in range(abs(wanted)):
        p.click(p.all("button")[wanted < 0])
    p.submit()


@plays("use-autocomplete", "use-autocomplete-nodelay")
def autocomplete(p: Player) -> None:
    start, end = [*p.quoted(), ""][:2]
    offered = controls_in(p.type(p.all("textbox")[0], start))
    fits = (each for each in offered if each.name.startswith(start) and each.name.endswith(end))
    p.click(next(each for each in fits if each.role != "textbox"))
    p.submit()


@plays("guess-number")
def guess(p: Player) -> None:
    low, high = 0, 9
    while low <= high:
        middle = (low + high) // 2
        p.type(p.all("spinbutton")[0], str(middle))
        p.submit()
        feedback = p.tree()
        if "higher" in feedback:
            low = middle + 1
        elif "lower" in feedback:
            high = middle - 1
        else:
            return


@plays("form-sequence-2")
def radio_and_text(p: Player) -> None:
    radio, field = re.findall(r"the (\d\w\w)", p.goal)
    p.click(p.all("radio")[position(radio)])
    p.type(p.all("textbox")[position(field)], p.quoted()[0])
    p.submit()


@plays("form-sequence-3")
def dropdown(p: Player) -> None:
    p.click(p.all("clickable")[0])
    p.press(p.asked("Choose (.*) from")[0])
    p.press(p.quoted()[0])


@plays("sign-agreement")
def agreement(p: Player) -> None:
    if "cancel" in p.goal:
        p.press("Cancel")
        return
    name, button = p.quoted()
    terms, field = p.all("textbox")
    p.click(terms, scroll=10_000)
    p.type(field, name)
    p.press(button)


@plays("terminal")
def terminal(p: Player) -> None:
    def enter(command: str) -> str:
        for key in command:
            p.key(key)
        p.key("Enter")
        return p.tree()

    p.click(p.all("clickable")[0])
    files = re.findall(r"user\$ ls\n(.*)", enter("ls"))[0].split()
    extension = re.search(r"extension (\.\S+)", p.goal)
    fits = (
        name for name in files if (name.endswith(extension[1]) if extension else "." not in name)
    )
    enter(f"rm {next(fits)}")
