"""matplotlib's figures, kept and saved as a session does."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _new_figure() -> None:
    """In the session, a plot did not go on a figure that an earlier cell had finished."""
    import matplotlib.pyplot as plt

    if plt.get_fignums():
        plt.figure()


def _close_figures() -> None:
    """In the session, a plot did not go on a figure that an earlier cell had finished."""
    import matplotlib.pyplot as plt

    plt.close("all")


def _close_when_shown() -> None:
    """Without a window, `plt.show()` would leave its figures for the next plot to draw over."""
    import matplotlib.pyplot as plt

    show_windows = plt.show

    def show(*args: object, **options: object) -> None:
        if plt.get_backend().lower() != "agg":
            show_windows(*args, **options)
        plt.close("all")

    plt.show = show


def _keep_figures_open() -> None:
    """As in the session, a later cell can save a figure, or change it and so show it again."""
    import io
    import weakref

    import IPython.display
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    shell = IPython.get_ipython()
    last_shown: Any = weakref.WeakKeyDictionary()

    def send(figure: "Any", is_asked: bool = True) -> None:
        stream = io.BytesIO()
        figure.savefig(stream, format="png", bbox_inches="tight")
        figure.stale = False
        picture, cell = last_shown.get(figure, (0, 0))
        if hash(stream.getvalue()) != picture or (is_asked and cell != shell.execution_count):
            last_shown[figure] = (hash(stream.getvalue()), shell.execution_count)
            IPython.display.display(IPython.display.Image(stream.getvalue()))

    def send_changed(*result: object) -> None:
        for manager in plt._pylab_helpers.Gcf.get_all_fig_managers():
            figure = manager.canvas.figure
            is_current = manager is plt._pylab_helpers.Gcf.get_active()
            may_differ = figure.stale or is_current or figure not in last_shown
            if may_differ and len(figure.get_children()) > 1:
                send(figure, is_asked=is_current and not result)

    def show(*args: object, **options: object) -> None:
        send_changed()
        plt.close("all")

    plt.show = show
    plt.Figure.show = lambda figure, warn=True: send(figure)
    shell.display_formatter.ipython_display_formatter.for_type(plt.Figure, send)
    if earlier := globals().get("_send_changed"):
        shell.events.unregister("post_run_cell", earlier)
    globals()["_send_changed"] = send_changed
    shell.events.register("post_run_cell", send_changed)


def _save_what_was_shown() -> None:
    """As in the session, `savefig` after `plt.show()` saves that figure, with any new labels."""
    import sys
    from unittest import mock

    import matplotlib.pyplot as plt

    show_figures, save = plt.show, plt.Figure.savefig
    shown: list[Any] = []
    labels: list[Any] = []

    def show(*args: object, **options: object) -> None:
        if plt.get_fignums():
            shown[:] = [plt.gcf()]
        labels.clear()
        show_figures(*args, **options)

    def noting(label: "Any", is_of_axes: bool) -> "Any":
        def label_and_note(*args: "Any", **options: object) -> "Any":
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("matplotlib"):
                figure = args[0].figure if is_of_axes else plt.gcf()
                labels.append((figure, label, is_of_axes, args[is_of_axes:], options))
            return label(*args, **options)

        return label_and_note

    def savefig(figure: "Any", *args: object, **options: object) -> "Any":
        is_drawn = any(axes.has_data() or axes.texts or axes.tables for axes in figure.axes)
        if shown and not (is_drawn or figure.images) and figure is not shown[0]:
            plt.close(figure)
            with mock.patch.object(plt, "gcf", lambda: shown[0]):
                for labelled, label, is_of_axes, given, named in labels[:]:
                    if labelled is figure:
                        label(*[plt.gca()] * is_of_axes, *given, **named)
            figure = shown[0]
        return save(figure, *args, **options)

    plt.show, plt.Figure.savefig = show, savefig
    shared = "autoscale axis grid legend margins tick_params"
    settings = "title xlabel xlim xscale xticks ylabel ylim yscale yticks"
    of_pyplot = f"""{shared} {settings} box figlegend locator_params minorticks_off minorticks_on
        subplots_adjust suptitle ticklabel_format tight_layout"""
    more = "aspect axis_off facecolor xticklabels yticklabels"
    setters = [f"set_{name}" for name in f"{settings} {more}".split()]
    for name in of_pyplot.split():
        setattr(plt, name, noting(getattr(plt, name), is_of_axes=False))
    for name in [*shared.split(), *setters, "set", "invert_xaxis", "invert_yaxis"]:
        setattr(plt.Axes, name, noting(getattr(plt.Axes, name), is_of_axes=True))
