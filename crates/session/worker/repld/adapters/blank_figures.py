"""Saves the figure that was meant, where `savefig` would save a blank one.

After `plt.show()`, a call such as `plt.title` makes a new figure. Only what follows tells whether
it began another plot or labelled the last. So such calls are noted, and if that figure is saved
with nothing drawn on it, they are made again on the figure before it, which is saved in its place.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

# pyplot's functions that change how a plot looks, and add nothing to it.
_LABELLING = """autoscale axis box figlegend grid legend locator_params margins minorticks_off
    minorticks_on subplots_adjust suptitle tick_params ticklabel_format tight_layout title xlabel
    xlim xscale xticks ylabel ylim yscale yticks""".split()  # noqa: SIM905
# The same for an axes, as `plt.gca()` gives it.
_LABELLING_AXES = """autoscale axis grid invert_xaxis invert_yaxis legend margins set set_aspect
    set_axis_off set_facecolor set_title set_xlabel set_xlim set_xscale set_xticklabels set_xticks
    set_ylabel set_ylim set_yscale set_yticklabels set_yticks tick_params""".split()  # noqa: SIM905
_DRAWN = ("artists", "images", "lines", "patches")
_DRAWN_ON_A_FIGURE = (*_DRAWN, "subfigs")
_DRAWN_ON_AXES = (*_DRAWN, "child_axes", "collections", "tables", "texts")
# For each figure that pyplot made unasked, the one before it and the calls that have labelled it.
_followers: weakref.WeakKeyDictionary[Any, tuple[Any, list[Callable[[], object]]]]
_followers = weakref.WeakKeyDictionary()
# What `gcf` gives while those calls are made again.
being_labelled: Any = None


def follow(figure: Any, earlier: Any) -> None:
    # Only the latest is kept, or a loop of plots would keep all its figures alive.
    _followers.clear()
    _followers[figure] = (earlier, [])


def stands_for_another(figure: Any) -> bool:
    return figure in _followers and _is_blank(figure)


def _is_blank(figure: Any) -> bool:
    texts = [text for text in figure.texts if text is not figure._suptitle]
    on_figure = (getattr(figure, kind) for kind in _DRAWN_ON_A_FIGURE)
    on_axes = (getattr(axes, kind) for axes in figure.axes for kind in _DRAWN_ON_AXES)
    return not (texts or any(on_figure) or any(on_axes))


def _label_earlier(follower: Any) -> Any:
    global being_labelled
    being_labelled, calls = _followers[follower]
    try:
        while calls:
            calls.pop(0)()
        return being_labelled
    finally:
        being_labelled = None


def _noting(label: Callable[..., Any], current: Callable[[], Any]) -> Callable[..., Any]:
    @functools.wraps(label)
    def label_and_note(*args: Any, **kwargs: Any) -> Any:
        result = label(*args, **kwargs)
        if stands_for_another(figure := current()):
            _followers[figure][1].append(functools.partial(label, *args, **kwargs))
        return result

    return label_and_note


def _noting_on_axes(label: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(label)
    def label_and_note(axes: Any, *args: Any, **kwargs: Any) -> Any:
        result = label(axes, *args, **kwargs)
        # matplotlib calls these too, as it makes the axes and for pyplot's functions.
        is_users = not sys._getframe(1).f_globals.get("__name__", "").startswith("matplotlib")
        if is_users and stands_for_another(axes.figure):
            _followers[axes.figure][1].append(lambda: label(being_labelled.gca(), *args, **kwargs))
        return result

    return label_and_note


def adapt(pyplot: Any, current: Callable[[], Any], on_swap: Callable[[], object]) -> None:
    """`current` gives the current figure or `None`. `on_swap` hears that another one is saved."""
    save = pyplot.Figure.savefig

    @functools.wraps(save)
    def save_what_was_meant(figure: Any, *args: Any, **kwargs: Any) -> Any:
        if not stands_for_another(figure):
            return save(figure, *args, **kwargs)
        on_swap()
        earlier = _label_earlier(figure)
        pyplot.close(figure)
        return save(earlier, *args, **kwargs)

    pyplot.Figure.savefig = save_what_was_meant
    for name in _LABELLING:
        if label := getattr(pyplot, name, None):
            setattr(pyplot, name, _noting(label, current))
    for name in _LABELLING_AXES:
        setattr(pyplot.Axes, name, _noting_on_axes(getattr(pyplot.Axes, name)))
