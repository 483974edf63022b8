"""Figures as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

from .harness import FLOOR, US


@dataclass(frozen=True)
class Work:
    """A row of a comparison.

    Less is better, and `goal` is the lead that we want over the best peer.
    """

    label: str
    unit: str
    goal: float | None


def figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def comparison(works: Iterable[Work], results: Mapping[str, Sequence[Mapping[Work, float]]]) -> str:
    def row(work: Work) -> list[str]:
        taken = {
            name: [figures[work] for figures in rounds if work in figures]
            for name, rounds in results.items()
        }
        medians = {name: median(values) for name, values in taken.items() if values}
        peers = [value for name, value in medians.items() if name not in (US, FLOOR)]
        lead, goal = "-", f"{work.goal:g}x" if work.goal else "-"
        if peers and US in medians:
            ratio = min(peers) / medians[US]
            lead, goal = f"{ratio:.2f}x", verdict(goal, ratio >= work.goal) if work.goal else goal
        cells = (figure(medians[name], work.unit) if name in medians else "-" for name in results)
        return [work.label, *cells, lead, goal]

    return table(["Work (median)", *results, "Lead over best peer", "Goal"], map(row, works))


def versions(*packages: str) -> str:
    return ", ".join(f"{package} {version(package)}" for package in packages)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {os.getloadavg()[0]:.1f}; "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )
