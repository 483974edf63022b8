"""Tasks whose goal shows only after some looking around."""

import re
from datetime import datetime

from clicking import position
from player import Player, controls_in, plays


@plays("click-tab-2", "click-tab-2-easy", "click-tab-2-medium", "click-tab-2-hard")
@plays("click-collapsible-2", "click-collapsible-2-nodelay")
def behind_tabs(p: Player) -> None:
    for tab in p.all("tab"):
        if p.find(p.quoted()[0]):
            break
        # One of these tasks is over as soon as the right tab is open.
        if "START" in p.click(tab):
            return
    p.press(p.quoted()[0])


@plays("navigate-tree")
def file_tree(p: Player) -> None:
    while not p.find(p.quoted()[0]):
        p.click('role=clickable[name*="expandable"] >> nth=0')
    p.press(p.quoted()[0])


@plays("find-greatest")
def cards(p: Player) -> None:
    hidden = controls_in(p.tree())[:-1]
    values = []
    for card in hidden:
        p.click(card)
        values.append(int(controls_in(p.tree(card.ref))[0].name))
    p.click(hidden[values.index(max(values))])
    p.submit()


@plays("phone-book")
def phone_book(p: Player) -> None:
    name, detail = p.asked(r"Find (\w+) .* their (\w+)")
    while f"# {name}\n" not in (tree := p.tree()):
        p.press(">")
    p.click(controls_in(re.findall(rf"(?i){detail}:.*", tree)[0])[0])


@plays("search-engine")
def search(p: Player) -> None:
    p.type(p.all("textbox")[0], p.quoted()[0])
    p.press("Search")
    page, index = divmod(position(p.asked(r"the (\d\w+) search")[0]), 3)
    if page:
        p.press(str(page + 1))
    p.click(p.all("link")[index])


@plays("email-inbox", "email-inbox-delete", "email-inbox-forward", "email-inbox-important")
@plays("email-inbox-noscroll", "email-inbox-reply", "email-inbox-star-reply")
def email(p: Player) -> None:
    (sender,) = p.asked(r"email by (\w+)")
    row, trash, star = controls_in(re.findall(rf'\[clickable "{sender} .*', p.tree())[0])
    if "icon" in p.goal:
        p.click(trash if "trash" in p.goal else star)
        return
    p.click(row)
    if "reply" in p.goal:
        p.press("Reply")
        p.type(p.all("textbox")[-1], p.quoted()[0])
    else:
        p.press("Forward")
        p.type(p.all("textbox")[0], p.asked(r"that email to (\w+)")[0])
    p.click('role=clickable[name*="send"]')


def pick_date(p: Player, written: str) -> None:
    wanted = datetime.strptime(written, "%m/%d/%Y")
    p.press("datepicker")
    while (shown := re.findall(r"[A-Z][a-z]+\s201\d", p.page())[0].split()) != [
        f"{wanted:%B}",
        f"{wanted:%Y}",
    ]:
        p.press("Prev" if datetime.strptime(" ".join(shown), "%B %Y") > wanted else "Next")
    p.press(str(wanted.day))


@plays("choose-date", "choose-date-easy", "choose-date-medium", "choose-date-nodelay")
def calendar(p: Player) -> None:
    pick_date(p, p.asked(r"Select (\S+)")[0])
    p.submit()


@plays("book-flight", "book-flight-nodelay")
def flight(p: Player) -> None:
    best, *places, date = p.asked(r"Book the (\w+) .* from: (.*) to: (.*) on (\S+)\.")
    for field, place in zip(p.all("textbox"), places, strict=False):
        offered = controls_in(p.type(field, place))
        p.click(next(each for each in offered if place in each.name))
    pick_date(p, date)
    p.press("Search")
    tree = p.tree()
    buttons = [each for each in controls_in(tree) if "$" in each.name]
    sizes = [int(button.name.split("$")[1]) for button in buttons]
    if best == "shortest":
        sizes = [60 * int(h) + int(m) for h, m in re.findall(r"(\d+)h (\d+)m", tree)]
    p.click(buttons[sizes.index(min(sizes))])
