"""Memory and CPU over a whole run, in one short string. docs/attributes.md has the format."""

from __future__ import annotations

VERSION = "1"
MOST_POINTS = 96  # of two numbers with three digits each, which with the head stay under chirp's 993 bytes
_LARGEST = 999


class Timeline:
    """Point `n` covers the seconds from `n * step`. It holds the peak memory, and the CPU time spent."""

    def __init__(
        self, step: int = 1, memory_kb: list[int] | None = None, cpu_seconds: list[float] | None = None
    ) -> None:
        self.step = step
        self.memory_kb = memory_kb or []
        self.cpu_seconds = cpu_seconds or []
        self.seconds = float(step * len(self.memory_kb))

    def add(self, seconds: float, held_kb: int, peak_kb: int, cpu_seconds: float) -> None:
        """Extend it to `seconds`. Since the last call the job held `held_kb`, reached `peak_kb`, and spent that CPU."""
        while seconds >= self.step * MOST_POINTS:
            self.coarsen()
        start, last = self.seconds, int(seconds // self.step)
        missing = last + 1 - len(self.memory_kb)
        self.memory_kb += [0] * missing
        self.cpu_seconds += [0.0] * missing
        for point in range(min(int(start // self.step), last), last + 1):
            overlap = min(seconds, (point + 1) * self.step) - max(start, point * self.step)
            self.cpu_seconds[point] += cpu_seconds * (overlap / (seconds - start) if seconds > start else 1)
            self.memory_kb[point] = max(self.memory_kb[point], peak_kb if point == last else 0, held_kb)
        self.seconds = max(seconds, start)

    def coarsen(self) -> None:
        pairs = range(0, len(self.memory_kb), 2)
        self.memory_kb = [max(self.memory_kb[at : at + 2]) for at in pairs]
        self.cpu_seconds = [sum(self.cpu_seconds[at : at + 2]) for at in pairs]
        self.step *= 2

    def lengths(self) -> list[float]:
        """Of the points, in seconds. The last may be short."""
        return [min(self.step, self.seconds - point * self.step) for point in range(len(self.memory_kb))]

    def cores(self) -> list[float]:
        """A last point that is too short to judge counts as a tenth of a step, as the kernel counts CPU in ticks."""
        return [cpu / max(length, self.step / 10) for cpu, length in zip(self.cpu_seconds, self.lengths())]

    def encode(self) -> str:
        percents = [round(100 * cores) for cores in self.cores()]
        return " ".join((VERSION, str(self.step), f"{self.seconds:.1f}", _scaled(self.memory_kb), _scaled(percents)))

    @classmethod
    def decode(cls, text: object) -> Timeline | None:
        """None for another version, or for whatever else a job may have chirped."""
        try:
            version, step, seconds, memory, cpu = str(text)[:1000].split(" ")
            timeline = cls(int(step), _unscaled(memory))
            timeline.seconds, percents = float(seconds), _unscaled(cpu)
        except ValueError:
            return None
        count = len(percents)
        is_sound = 0 < timeline.step < 1e9 and count - 1.1 <= timeline.seconds / timeline.step <= count + 0.1
        if version != VERSION or count != len(timeline.memory_kb) or not is_sound:
            return None
        lengths = (max(length, timeline.step / 10) for length in timeline.lengths())
        timeline.cpu_seconds = [percent / 100 * length for percent, length in zip(percents, lengths)]
        return timeline


def joined(earlier: object, later: object) -> str | None:
    """For a run that restarted itself."""
    whole, rest = Timeline.decode(earlier), Timeline.decode(later)
    if not (whole and rest):
        return None
    for memory_kb, cpu_seconds, length in zip(rest.memory_kb, rest.cpu_seconds, rest.lengths()):
        whole.add(whole.seconds + max(length, 0), memory_kb, memory_kb, cpu_seconds)
    return whole.encode()


def _scaled(values: list[int]) -> str:
    """Rounded up, so that no peak is lost."""
    unit = max(-(-max(values) // _LARGEST), 1)
    return f"{unit}:" + ",".join(str(-(-value // unit)) for value in values)


def _unscaled(text: str) -> list[int]:
    unit, _, values = text.partition(":")
    numbers = [int(unit) * int(value) for value in values.split(",")]
    if not all(0 <= number < 1e13 for number in numbers):
        raise ValueError
    return numbers
