"""Toil. Every job runs /bin/sh, and an attribute names its step."""

from __future__ import annotations

from collections.abc import Sequence

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting

ATTRIBUTES = Attributes(texts=("ToilJobName",))


def kind_of(ad: Ad) -> Kind | None:
    if ad["ToilJobName"] is None:
        return None
    return Kind(ad["Owner"], TOIL.name, ad["ToilJobName"], "ToilJobName")


def _lines(settings: Sequence[Setting]) -> list[str]:
    """Arguments of the step's Job."""
    return [f'{resource}="{mb}MiB"' for _, resource, mb in settings]


TOIL = Manager(
    "toil",
    "Toil job name",
    _lines,
    {"memory": "memory", "disk": "disk"},
    "among the arguments of the step's Job",
    allows_no_rerun="Toil removes a held job",
)
MANAGERS = (TOIL,)
