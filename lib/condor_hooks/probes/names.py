"""What the software checks share: how a name becomes attributes, and who may have which."""

from __future__ import annotations

from ..classads import clean_text
from .versions import normalise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .runner import Values

# The startd publishes has_<flag> for these features of the processor.
_BUILT_IN = (
    *("avx", "avx2", "avx512", "avx512_knl", "avx512f", "avx512dq", "avx512_vnni", "avx512bw", "avx512cd"),
    *("avx512vl", "ssse3", "sse4_1", "sse4_2", "f16c", "fma"),
)


def stem_of(name: str) -> str:
    """The part of an attribute's name that stands for `name`: scikit_learn for scikit-learn, gxx for g++."""
    return "".join(char if char.isascii() and char.isalnum() else "x" if char == "+" else "_" for char in name)


def detail_name(stem: str, detail: str) -> str:
    return f"{'_' * stem[0].isdigit()}{stem}_{detail}"


def present(stem: str, version: str | None) -> Values:
    values: Values = {f"has_{stem}": True}
    if version and (comparable := normalise(version)):
        values[detail_name(stem, "version")] = comparable
        if comparable != version:
            values[detail_name(stem, "version_text")] = clean_text(version, 80)
    return values


def absent(stem: str, reason: str) -> Values:
    return {f"has_{stem}": False, detail_name(stem, "error"): clean_text(reason, 200)}


class Names:
    """Gives each stem to the first who asks, and keeps the reasons for refusing the rest."""

    def __init__(self, problems: list[str]) -> None:
        self._problems = problems
        self._owners = dict.fromkeys(_BUILT_IN, ("HTCondor's own attribute", ""))
        self._owners["numpy"] = ("the package", "numpy")  # the has_numpy snippet may be on as well
        self._given: set[str] = set()

    def claim(self, stem: str, kind: str, name: str) -> bool:
        """False for a repeat too, which is no problem."""
        key = stem.lower()
        if not key.strip("_") or len(key) > 100 or not name.isascii() or any(char in name for char in "<=>$*"):
            self._problems.append(f"{kind} {name} is refused: give a plain name, with no version")
            return False
        identity = (kind, key if kind == "the package" else name.lower())
        owner = self._owners.setdefault(key, identity)
        if owner != identity:
            self._problems.append(f"{kind} {name} is refused: has_{stem} is taken by {' '.join(owner).strip()}")
            return False
        is_new = key not in self._given
        self._given.add(key)
        return is_new
