"""Tasks that are done by clicking what the tree shows."""

import re
import time

from player import Control, Player, controls_in, plays


def position(word: str) -> int:
    """0 for "1st"."""
    return int(word[:-2]) - 1


@plays("click-button", "unicode-test", "click-link")
def named(p: Player) -> None:
    p.press(p.quoted()[0])


@plays("click-test")
def only_button(p: Player) -> None:
    p.click(p.all("button")[0])


@plays("click-test-2", "click-test-transfer", "click-button-sequence")
def numbered_buttons(p: Player) -> None:
    for name in re.findall("ONE|TWO", p.goal):
        p.press(name)


@plays("button-delay")
def delay(p: Player) -> None:
    one, two = p.all("button")
    started = time.monotonic()
    p.click(one)
    time.sleep(max(0, int(p.asked(r"wait (\d+)")[0]) - (time.monotonic() - started)))
    p.click(two)


@plays("click-checkboxes", "click-checkboxes-large", "click-checkboxes-transfer", "click-option")
def boxes(p: Player) -> None:
    for name in p.asked("Select (.*) and click")[0].split(", "):
        if name != "nothing":
            p.press(name)
    p.submit()


@plays("click-dialog", "click-dialog-2")
def dialog(p: Player) -> None:
    p.press({"x": "Close"}.get(p.quoted()[0], p.quoted()[0]))


@plays("click-tab")
def tab(p: Player) -> None:
    p.press(p.asked(r"(Tab #\d)")[0])


@plays("click-collapsible", "click-collapsible-nodelay")
def collapsible(p: Player) -> None:
    p.click(p.all("tab")[0])
    p.click("role=button[name=Submit]")


@plays("click-widget")
def widget(p: Player) -> None:
    kind = p.quoted()[0]
    css = kind if kind in ("textarea", "button") else f"input[type={kind}]"
    p.click(f"#area >> {css} >> nth=0")


@plays("focus-text", "focus-text-2")
def focus(p: Player) -> None:
    nth = re.search(r"\d\w\w", p.goal)
    p.click(p.all("textbox")[position(nth[0]) if nth else 0])


@plays("click-color")
def colour(p: Player) -> None:
    (wanted,) = p.asked(r'(\w+)(?:" ref=\w+\])? colored')
    p.press(f"color {wanted}")


@plays("click-shades")
def shades(p: Player) -> None:
    channel = ["red", "green", "blue"].index(p.asked(r"shades of (\w+)")[0])
    for swatch in controls_in(p.tree()):
        levels = [int(level) for level in re.findall(r"\d+", swatch.name)]
        if levels and levels[channel] == max(levels):
            p.click(swatch)
    p.submit()


@plays("grid-coordinate")
def grid(p: Player) -> None:
    p.click(f'role=clickable[name^="{p.asked(r"(\(.*\))")[0]}"]')


@plays("ascending-numbers")
def ascending(p: Player) -> None:
    p.press("1")
    # The others are now covered, by boxes in the same order.
    for _ in range(4):
        p.click(controls_in(p.tree())[0])


@plays("click-menu")
def menu(p: Player) -> None:
    *path, last = p.asked("Select (.*)")[0].split(">")
    for name in path:
        p.click(f'role=menuitem[name="{name}"]', count=0)
    p.click(f'role=menuitem[name="{last}"]')


@plays("click-pie", "click-pie-nodelay")
def pie(p: Player) -> None:
    p.click('text="+"')
    p.click(f'#area >> text="{p.quoted()[0]}"')


@plays("odd-or-even")
def parity(p: Player) -> None:
    tree = p.tree()
    buttons = controls_in(tree)
    for row, number in enumerate(re.findall(r"(?m)^-?\d+$", tree)):
        p.click(buttons[2 * row + 1 - int(number) % 2])
    p.submit()


@plays("buy-ticket")
def ticket(p: Player) -> None:
    tree = p.tree()
    buttons = controls_in(tree)
    sizes = [int(button.name.split("$")[1]) for button in buttons]
    if "duration" in p.goal:
        sizes = [60 * int(h) + int(m) for h, m in re.findall(r"(\d+)h (\d+)m", tree)]
    best = min if re.search("shortest|cheapest", p.goal) else max
    p.click(buttons[sizes.index(best(sizes))])


@plays("generate-number")
def generate(p: Player) -> None:
    def suits(number: int) -> bool:
        if bound := re.search(r"(less|greater) than (\d+)", p.goal):
            return number < int(bound[2]) if bound[1] == "less" else number > int(bound[2])
        return number % 2 == ("odd" in p.goal)

    for _ in range(100):
        p.press("Generate")
        if suits(int(p.tree().split()[0])):
            break
    p.submit()


@plays("social-media", "social-media-all", "social-media-some")
def social(p: Player) -> None:
    action, (user,) = p.quoted()[0], p.asked(r"(@\w+)")
    posts = re.findall(rf"{user}\b.*\n.*\n(.*)", p.tree())
    count = re.search(r"on (\d+) post", p.goal)
    for post in posts[: int(count[1]) if count else None if "all posts" in p.goal else 1]:
        icons: dict[str, Control] = {icon.name: icon for icon in controls_in(post)}
        if action.lower() in icons:
            p.click(icons[action.lower()])
        else:
            opened = controls_in(p.click(icons["more"]))
            p.click(next(item for item in opened if item.name.startswith(action)))
    if "Submit" in p.goal:
        p.submit()


@plays("order-food")
def food(p: Player) -> None:
    dishes = re.findall(r'(?m)^(.*)\n((?:\[img.*\n)?)(\[clickable "-".*)', p.tree())
    if "each item" in p.goal:
        wanted = [buttons for name, _, buttons in dishes if name in p.goal]
    else:
        count, kind = p.asked(r"Order (\d+) items that are (.*)")
        wanted = [next(buttons for _, kinds, buttons in dishes if kind in kinds)] * int(count)
    for buttons in wanted:
        p.click(controls_in(buttons)[-1])
    p.click(p.all("button")[-1])
