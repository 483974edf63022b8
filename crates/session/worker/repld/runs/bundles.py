"""The preloaded modules that one import brings, and a summary of what they took for granted."""

from __future__ import annotations

from repld.runs.records import MISSING, Record


class Bundle:
    """A run copies each page of the template that it reads. So those that it is likely to import
    are made in the template, and it then reads the summaries in place of thousands of records.
    """

    def __init__(self, name: str, every: dict[str, Record], hidden: dict[str, Record]) -> None:
        # Also the imports that failed, since those too read and did things.
        self.records = {name: every[name]}
        waiting = [every[name]]
        for record in waiting:
            for other in record.needs.difference(self.records):
                found = every.get(other)
                if found and (other in hidden or found.module is MISSING):
                    self.records[other] = found
                    waiting.append(found)
        self.names = {record.name for record in waiting if record.module is not MISSING}
        summary = Record(name, every[name].step)
        summary.module = every[name].module
        # What holds for these holds for all, but for their own names.
        self.representatives = [summary]
        for record in waiting:
            summary.needs |= record.needs.difference(self.records)
            if record.module is MISSING or _has_own_conditions(record):
                self.representatives.append(record)
            for other in record.reads.keys() & record.needs & summary.needs:
                summary.reads.setdefault(other, {}).update(record.reads[other])
        self._others = summary.needs

    def fits(self, hidden: dict[str, Record]) -> bool:
        """Whether it is still what that import would bring."""
        return hidden.keys() >= self.names and hidden.keys().isdisjoint(self._others)


def foresee(every: dict[str, Record], hidden: dict[str, Record]) -> dict[str, Bundle]:
    """Those of a run that imports in the order in which the template did."""
    bundles = {}
    left = dict(hidden)
    for name in hidden:
        if name in left:
            bundles[name] = Bundle(name, every, left)
            for each in bundles[name].names:
                del left[each]
    return bundles


def _has_own_conditions(record: Record) -> bool:
    warns = any(effect[0] == "warning" for _, effect in record.effects)
    asks = record.variables or record.lists_variables or record.answers
    return bool(warns or asks or record.is_extension)
