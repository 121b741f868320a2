"""Version numbers in a form that HTCondor's versionGE orders correctly.

It compares text, so "2.0" is less than "2.0.0", and "2.0.0rc1" more. So a version gets at least three
numbers, and a pre-release becomes the last version before its release: 2.0.0rc1 is 1.9999.9999.
"""

from __future__ import annotations

_DIGITS = "0123456789"
_PRE_RELEASE = ("a", "alpha", "b", "beta", "c", "rc", "pre", "preview", "dev", "ea", "snapshot", "nightly")
_HIGHEST = 9999


def normalise(text: str) -> str | None:
    """None if the text is no version."""
    text = text.strip().lower().removeprefix("v").rpartition("!")[2]
    suffix = text.lstrip(_DIGITS + "._")
    release = text[: len(text) - len(suffix)].rstrip("._").replace("_", ".").split(".")
    if not all(part.isdigit() and len(part) < 18 for part in release):
        return None
    numbers = [int(part) for part in release] + [0] * (3 - len(release))
    if _is_pre_release(suffix.lstrip("-~")):
        last = max((index for index, number in enumerate(numbers) if number), default=None)
        if last is None:
            return None
        numbers[last] -= 1
        numbers[last + 1 :] = [_HIGHEST] * max(len(numbers) - last - 1, 1)
    return ".".join(map(str, numbers)) if any(numbers) else None  # 0.0.0 stands for "unknown" in many builds


def _is_pre_release(suffix: str) -> bool:
    word = suffix[: len(suffix) - len(suffix.lstrip("abcdefghijklmnopqrstuvwxyz"))]
    # A lone letter needs its number: OpenSSL's 1.1.1b and tmux's 3.3a came after the release.
    return word in _PRE_RELEASE and (len(word) > 1 or suffix[1:2].isdigit())


def find_version(output: str) -> str | None:
    """The version in what `PROGRAM --version` printed."""
    for line in output.splitlines()[:20]:
        if line.startswith(("Picked up ", "WARNING", "Warning")):
            continue
        # gcc names its packager's version first, in brackets.
        outside = " ".join(part.rpartition(")")[2] for part in line.split("("))
        for text in (outside, line):
            words = text.split()
            for before, word in zip(["", *words], words):
                version = word.strip("\"'(),:;[]").removeprefix("go").removeprefix("v").rpartition("/")[2]
                is_announced = before.lower() == "version" and word.startswith('"')  # java version "21"
                if version[:1].isdigit() and ("." in version.rstrip(".") or is_announced):
                    return version.rstrip(".")
    return None
