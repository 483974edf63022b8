"""matplotlib's figures, sent as images from each task that changes them.

They stay open from cell to cell, as in a script, so a later cell can label or save one. But as in a
notebook, a cell that plots starts a new figure rather than draw over the last cell's.
"""

from __future__ import annotations

import functools
import io
import os
import sys
import weakref
from types import FrameType
from typing import Any

from repld.adapters import blank_figures, display
from repld.core import cells, streams, tasks

# pyplot's functions that put data on the current axes, or make axes.
_PLOTTING = frozenset(
    """acorr angle_spectrum axes bar barbs barh boxplot broken_barh cohere contour contourf csd ecdf
    errorbar eventplot fill fill_between fill_betweenx grouped_bar hexbin hist hist2d imshow loglog
    magnitude_spectrum pcolor pcolormesh phase_spectrum pie plot plot_date polar psd quiver scatter
    semilogx semilogy specgram spy stackplot stairs stem step streamplot subplot subplot2grid
    tricontour tricontourf tripcolor triplot violinplot xcorr""".split()  # noqa: SIM905
)
_PYPLOT = ("matplotlib.pyplot", blank_figures.__name__)
_MOST_DPI = 200
# For each figure, a hash of its last image and the task that sent it.
_last_sent: weakref.WeakKeyDictionary[Any, tuple[int, int]] = weakref.WeakKeyDictionary()
# Drawing a figure clears its own flag for having changed.
_drawn: weakref.WeakSet[Any] = weakref.WeakSet()
# The figures that an ended cell left with data on them, and that no later one has chosen.
_finished: weakref.WeakSet[Any] = weakref.WeakSet()
# Those that were open as a cell ended, and that a notebook would have closed then.
_left_open: weakref.WeakSet[Any] = weakref.WeakSet()
_last_shown: Any = None
_recorded: set[tuple[int, str]] = set()


def _record(use: str) -> None:
    """Once for each task: an export must do there what we do."""
    task = tasks.current()
    if (task.number, use) not in _recorded:
        _recorded.add((task.number, use))
        task.record(figures=use)


def _record_if_left_open(figure: Any) -> None:
    if figure in _left_open:
        _record("kept_open")


def _record_new_figure() -> None:
    from repld.export import progress

    if place := progress.present_place(tasks.current()):
        tasks.current().record(new_figure=place)


def send_if_figure(value: Any) -> bool:
    figure = getattr(value, "figure", value)
    if not isinstance(figure, sys.modules["matplotlib.figure"].Figure):
        return False
    if figure is value and figure in _open_figures():
        _record("kept_open")
    _send(figure, asked=True)
    return True


def _send(figure: Any, asked: bool) -> None:
    # It would be saved as that other one.
    if blank_figures.stands_for_another(figure):
        return
    if figure not in _last_sent:
        reference = weakref.ref(figure)
        figure.canvas.mpl_connect("draw_event", lambda event: _drawn.add(reference()))
        _last_sent[figure] = (0, 0)
    stream = io.BytesIO()
    try:
        figure.savefig(stream, format="png", bbox_inches="tight", dpi=min(figure.dpi, _MOST_DPI))
    finally:
        figure.stale = False
        _drawn.discard(figure)
    picture = hash(stream.getvalue())
    task = tasks.current().number
    last_picture, last_task = _last_sent[figure]
    if picture != last_picture or (asked and task != last_task):
        _last_sent[figure] = (picture, task)
        _record_if_left_open(figure)
        display.send_png(stream.getvalue())
        if last_task not in (0, task) and picture != last_picture:
            streams.emit_block(tasks.current(), f"[drawn on the figure of t{last_task}]")


def _managers() -> Any:
    return sys.modules["matplotlib._pylab_helpers"].Gcf


def _open_figures() -> list[Any]:
    """In the order in which they were made."""
    if "matplotlib._pylab_helpers" not in sys.modules:
        return []
    managers = sorted(_managers().get_all_fig_managers(), key=lambda manager: manager.num)
    return [manager.canvas.figure for manager in managers]


def _has_content(figure: Any) -> bool:
    return len(figure.get_children()) > 1


def _has_changed(figure: Any) -> bool:
    return figure.stale or figure in _drawn or figure not in _last_sent


def _current_figure() -> Any:
    active = _managers().get_active()
    return active.canvas.figure if active else None


def _send_changed(task: tasks.Task) -> None:
    # Another task may be half-way through drawing.
    if tasks.plain_cell is not None or task.cancelled:
        return
    for figure in _open_figures():
        if _has_changed(figure) and _has_content(figure):
            _send(figure, asked=False)
        _left_open.add(figure)
        if figure not in _finished and any(axes.has_data() for axes in figure.axes):
            _finished.add(figure)
    _recorded.clear()


def _entry_point(caller: FrameType) -> tuple[str, FrameType | None]:
    """The function of pyplot that was called from outside it, and the frame that called it."""
    name = "gcf"
    frame: FrameType | None = caller
    while frame and (home := frame.f_globals.get("__name__")) in _PYPLOT:
        if home != blank_figures.__name__:
            name = frame.f_code.co_name
        frame = frame.f_back
    return name, frame


def _begins_a_plot(name: str, caller: FrameType | None) -> bool:
    from repld.core import stacks

    if name in _PLOTTING:
        return True
    if caller is None or name in ("savefig", "close", "clf", "draw"):
        return False
    if not stacks.is_users(caller.f_code.co_filename):
        # As pandas and seaborn do before they plot.
        return name == "gca" or "pandas" in caller.f_code.co_filename
    # A title may come before its plot.
    mentioned = {*caller.f_code.co_names} - {"axes", "step", "fill"}
    return any(word in _PLOTTING or word.endswith("plot") for word in mentioned)


def adapt_matplotlib(module: Any) -> None:
    if "MPLBACKEND" not in os.environ:
        module.rcParams["backend"] = "agg"
    # It is we who leave them open.
    module.rcParams["figure.max_open_warning"] = 0


def adapt_matplotlib_pyplot(pyplot: Any) -> None:
    gcf = pyplot.gcf
    set_active = _managers().set_active.__func__

    @functools.wraps(gcf)
    def current_or_new_figure() -> Any:
        if blank_figures.being_labelled:
            return blank_figures.being_labelled
        current = _current_figure()
        if current and current not in _finished:
            _record_if_left_open(current)
            return gcf()
        name, caller = _entry_point(sys._getframe(1))
        begins_a_plot = _begins_a_plot(name, caller)
        if current and not begins_a_plot:
            _record_if_left_open(current)
            return gcf()
        is_saving = name == "gcf" and caller and "savefig" in caller.f_code.co_names
        if _last_shown and is_saving and not begins_a_plot:
            _record("saved_earlier")
            return _last_shown
        if current:
            _record_new_figure()
        figure = pyplot.figure()
        if (earlier := current or _last_shown) and name not in _PLOTTING:
            blank_figures.follow(figure, earlier)
        return figure

    @functools.wraps(set_active)
    def choose_figure(cls: Any, manager: Any) -> None:
        _record_if_left_open(manager.canvas.figure)
        _finished.discard(manager.canvas.figure)
        set_active(cls, manager)

    @functools.wraps(pyplot.show)
    def show(*args: object, **kwargs: object) -> None:
        global _last_shown
        _record("shown")
        current = _current_figure()
        if current and not blank_figures.stands_for_another(current):
            _last_shown = current
        for figure in _open_figures():
            if _has_content(figure) and (figure is current or _has_changed(figure)):
                _send(figure, asked=figure is current)
            pyplot.close(figure)

    pyplot.gcf = current_or_new_figure
    pyplot.show = show
    blank_figures.adapt(pyplot, _current_figure, lambda: _record("saved_earlier"))
    _managers().set_active = classmethod(choose_figure)
    pyplot.Figure.show = lambda figure, warn=True: _send(figure, asked=True)
    if _send_changed not in cells.after_task:
        cells.after_task.append(_send_changed)
