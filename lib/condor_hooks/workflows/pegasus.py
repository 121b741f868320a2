"""Pegasus. A step is a transformation."""

from __future__ import annotations

from collections.abc import Sequence

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting

ATTRIBUTES = Attributes(texts=("pegasus_wf_xformation",))


def kind_of(ad: Ad) -> Kind | None:
    if ad["pegasus_wf_xformation"] is None:
        return None
    return Kind(ad["Owner"], PEGASUS.name, ad["pegasus_wf_xformation"], "pegasus_wf_xformation")


def _lines(settings: Sequence[Setting]) -> list[str]:
    return [f'.add_profiles(Namespace.CONDOR, key="request_{name}", value="{mb} MB")' for _, name, mb in settings]


PEGASUS = Manager("pegasus", "Pegasus transformation", _lines, place="after the step's Transformation(...)")
MANAGERS = (PEGASUS,)
