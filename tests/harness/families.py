"""Seeded workflows of several shapes, for the replay. Each gives jobs as `made_history.workflow_text` takes them."""

import random


def _step(rng, name, peaks, start, seconds, request, sizes=None):
    """Its jobs start in waves, as slots come free. Returns them, and when the last ends."""
    width = rng.choice((5, 10, 20, 50))
    free_at = [start + rng.uniform(0, seconds / 4) for _ in range(width)]
    jobs = []
    for number, peak in enumerate(peaks):
        slot = free_at.index(min(free_at))
        length = max(int(seconds * rng.lognormvariate(0, 0.3)), 1)
        jobs.append(("a", name, int(free_at[slot]), length, peak, request, *([sizes[number]] if sizes else [])))
        free_at[slot] += length + 5
    return jobs, max(free_at)


def _workflow(rng, peaks_of, steps=12, counts=(3, 600)):
    """Steps follow one another. A submitter asks for a round figure, well above the largest peak."""
    jobs, start = [], 0
    for step in range(steps):
        count = int(counts[0] * (counts[1] / counts[0]) ** rng.random())
        usual_mb, seconds = 200 * 50 ** rng.random(), 60 * 60 ** rng.random()
        peaks, sizes = peaks_of(count, usual_mb)
        request = -(-int(max(peaks) * rng.uniform(1.1, 3)) // 1024) * 1024
        made, start = _step(rng, f"step{chr(97 + step)}", peaks, start, seconds, request, sizes)
        jobs += made
    return jobs


def even(seed):
    rng = random.Random(seed)

    def peaks(count, usual):
        spread = rng.choice((0.005, 0.02, 0.05, 0.1, 0.25))
        return [usual * rng.lognormvariate(0, spread) for _ in range(count)], None

    return _workflow(rng, peaks)


def two_humped(seed):
    rng = random.Random(seed)

    def peaks(count, usual):
        share, factor = rng.uniform(0.1, 0.5), rng.uniform(1.5, 3)
        return [
            usual * rng.lognormvariate(0, 0.05) * (factor if rng.random() < share else 1) for _ in range(count)
        ], None

    return _workflow(rng, peaks)


def drifting(seed):
    rng = random.Random(seed)

    def peaks(count, usual):
        growth = rng.choice((0.5, 1.5, 2))
        return [usual * growth ** (n / count) * rng.lognormvariate(0, 0.04) for n in range(count)], None

    return _workflow(rng, peaks)


def size_driven(seed, states_size=True):
    """A few large steps, whose inputs have a heavy tail."""
    rng = random.Random(seed)

    def peaks(count, usual):
        tail, base, noise = rng.choice((2, 3, 4)), rng.uniform(0, 0.4), rng.choice((0.03, 0.08))
        sizes = [1000 * rng.paretovariate(tail) * rng.lognormvariate(0, 0.2) for _ in range(count)]
        found = [usual * (base + (1 - base) * size / 1000) * rng.lognormvariate(0, noise) for size in sizes]
        return found, sizes if states_size else None

    return _workflow(rng, peaks, steps=3, counts=(500, 2000))


def heavy_tailed(seed):
    return size_driven(seed, states_size=False)


def trial_then_real(seed):
    """The same steps on a little data, and some hours later on all of it."""
    rng = random.Random(seed)
    real = even(seed)
    trial, start = [], 0
    for name, request in dict.fromkeys((job[1], job[5]) for job in real):
        shrunk = rng.choice((1, 0.5, 0.2, 0.1))
        peaks = [job[4] * shrunk for job in real if job[1] == name][: rng.randint(2, 8)]
        made, start = _step(rng, name, peaks, start, 30, request)
        trial += made
    return trial + [(owner, name, begin + int(start) + 20_000, *rest) for owner, name, begin, *rest in real]


FAMILIES = (even, two_humped, drifting, heavy_tailed, size_driven, trial_then_real)
