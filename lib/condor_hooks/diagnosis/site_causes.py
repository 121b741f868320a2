"""Causes that the site's admin has written into HTCondor's configuration. They come before ours."""

from __future__ import annotations

from typing import NamedTuple

from ..classads import ClassAdError
from ..classads.evaluating import parse_expression
from ..htcondor.site import has_htcondor
from ..jobs.ad import Ad, Attributes
from ..pool.policies import schedd_settings
from ..pool.schedd import Schedd
from ..system.errors import UserError
from .finding import MACHINE, NOBODY, SITE, USER

NAMES = "CONDOR_HOOKS_CAUSE_NAMES"
ATTRIBUTE = "SiteCause"  # made up while reading: the number of the first cause whose expression is true
_MOST = 100


class SiteCause(NamedTuple):
    name: str
    expression: str
    reason: str
    fix: str
    whose: str

    @property
    def macro(self) -> str:
        return f"CONDOR_HOOKS_CAUSE_{self.name}"

    @property
    def clause(self) -> str:
        return f": {self.reason.rstrip('.')}"

    @property
    def fault(self) -> str | None:
        """Why it cannot be used."""
        if not self.expression or not self.reason:
            return f"{self.macro}{'_REASON' if self.expression else ''} is not set"
        if self.whose not in (USER, MACHINE, SITE, NOBODY):
            return f"{self.macro}_WHOSE is {self.whose!r}, and must be user, machine, site or nobody"
        try:
            parse_expression(self.expression, False)
        except ClassAdError as error:
            return f"{self.macro}: {error}"
        return None


def configured(flags: tuple[str, ...] = ()) -> list[SiteCause]:
    """All of them, with any that are faulty. With no flags they are this machine's, and no daemon is asked."""
    names = schedd_settings(flags, NAMES)[NAMES].replace(",", " ").split()[:_MOST]
    macros = [[f"CONDOR_HOOKS_CAUSE_{name}{part}" for part in ("", "_REASON", "_FIX", "_WHOSE")] for name in names]
    values = schedd_settings(flags, *(macro for of_cause in macros for macro in of_cause)) if names else {}
    return [
        SiteCause(name, values[test], _unquoted(values[reason]), _unquoted(values[fix]), values[whose].lower() or USER)
        for name, (test, reason, fix, whose) in zip(names, macros)
    ]


def usable(schedd: Schedd) -> tuple[SiteCause, ...]:
    """A fault in one is for `doctor` to tell the admin of."""
    try:
        return tuple(cause for cause in configured(schedd.flags) if not cause.fault) if has_htcondor() else ()
    except UserError:
        return ()


def attributes_for(causes: tuple[SiteCause, ...]) -> Attributes:
    return Attributes(derived=((ATTRIBUTE, numbering(causes)),)) if causes else Attributes()


def cause_of(ad: Ad, causes: tuple[SiteCause, ...]) -> SiteCause | None:
    """The ad was read with `attributes_for` these causes."""
    return causes[ad[ATTRIBUTE]] if causes and isinstance(ad[ATTRIBUTE], int) else None


def numbering(causes: tuple[SiteCause, ...]) -> str:
    """An expression for ATTRIBUTE. One that is an error for some job does not hide those after it."""
    return (
        "".join(f"(({cause.expression}) =?= true) ? {number} : " for number, cause in enumerate(causes)) + "undefined"
    )


def _unquoted(text: str) -> str:
    """HTCondor's own reasons are written in quotes, so an admin may write ours so."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
