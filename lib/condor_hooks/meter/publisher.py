"""Sends a record to the job's ad, and spares the schedd what it can."""

from __future__ import annotations

from ..chirp import DISABLED, Chirp, ChirpError, describe_reply
from ..classads import Expression
from ..record.figures import AT_START, ATTRIBUTES, FIGURES, IN_PASSING, LIVE, as_attributes
from ..record.runs import SIGKILL, figure, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..record.runs import Record
    from .context import Job

LIVE_TIMEOUT, FINAL_TIMEOUT = 10.0, 3.0
_IDENTITY = tuple(row.attribute for row in FIGURES if row.sent == AT_START)
_LIVE = tuple(row.attribute for row in FIGURES if row.sent in (AT_START, LIVE))
_IN_PASSING = tuple(row.attribute for row in FIGURES if row.sent == IN_PASSING)
_PEAK = tuple(row.attribute for row in FIGURES if row.field.startswith("peak_rss"))
_EARLIER_RUN = object()


class Publisher:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._immediate = job.takes_immediate_updates
        self._delayed: dict[str, object] = {}
        self._sent_pid_last = False
        # job-pid makes JobPid an expression of ChirpJobPid, which only the access point may change.
        self._writes_job_pid = not isinstance(job.ad.get("JobPid"), Expression)
        names = (*ATTRIBUTES.values(), "JobPid") if self._writes_job_pid else ATTRIBUTES.values()
        self._shown = {name: _EARLIER_RUN for name in names if job.ad.get(name) is not None}

    @property
    def shows_earlier_run(self) -> bool:
        return _EARLIER_RUN in self._shown.values()

    def announce(self, record: Record) -> None:
        """Send the PID, and wipe what an earlier run left."""
        self._send_changes(record, _IDENTITY)

    def update(self, record: Record) -> None:
        self._send_changes(record, _LIVE)
        wanted = as_attributes(record)
        if changes := {name: wanted[name] for name in _IN_PASSING if wanted[name] != self._delayed.get(name)}:
            try:
                with self._connect(LIVE_TIMEOUT) as starter:
                    self._note(changes, starter.set_attributes(changes, immediate=False))
                self._delayed.update(changes)
            except ChirpError as error:
                self._job.log.warn(f"live figures did not reach the job ad: {error}")

    def finish(self, record: Record, clear_pid: bool = True) -> None:
        """Send everything. Delayed updates cost the schedd nothing now: they travel with the job's exit."""
        # Without a peak, one that a killed meter left in the ad must not pass for the final one.
        wiped = _PEAK if record.get("is_final") else ()
        updates = {
            name: value
            for name, value in as_attributes(record).items()
            if value is not None or self._shown.get(name) is not None or name in wiped
        }
        # A rerun's own updates may take 15 minutes to reach the queue, so these must lapse by themselves.
        run_start = int(figure(record, "run_start")) or None if self._may_run_again(record) else None
        try:
            with self._connect(FINAL_TIMEOUT) as starter:
                refused = starter.set_attributes(updates, immediate=False, run_start=run_start)
                if refused and self._immediate:
                    again = {name: updates[name] for name in refused}
                    refused = starter.set_attributes(again, immediate=True, run_start=run_start)
                if refused.keys() & {"ChirpUsageRunStart", *_PEAK}:  # half a figure must not pass for a whole one
                    starter.set_attributes(dict.fromkeys((*_PEAK, "ChirpUsageIsFinal")), immediate=False)
                self._note(updates, refused)
                if clear_pid and self._immediate and self._shown.pop("JobPid", None) is not None:
                    starter.set_attributes({"JobPid": None}, immediate=True)
        except ChirpError as error:
            self._job.log.warn(f"the final figures did not reach the job ad: {error}")

    def log(self, record: Record) -> None:
        self._job.log.info(to_json(record))

    def _send_changes(self, record: Record, names: tuple[str, ...]) -> None:
        wanted = as_attributes(record)
        updates = {name: None for name, shown in self._shown.items() if shown is _EARLIER_RUN and name in wanted}
        changes: dict[str, object] = {**updates}
        changes.update({name: wanted[name] for name in names if _differs(name, wanted[name], self._shown.get(name))})
        if not changes:
            return
        try:
            with self._connect(LIVE_TIMEOUT) as starter:
                if self._immediate:
                    with_pid = {**self._first_write(record), **changes}
                    refused = starter.set_attributes(with_pid, immediate=True)
                    self._immediate = DISABLED not in refused.values()
                    if self._immediate:
                        if refused.pop("JobPid", None):  # job-pid protects it, also in a job that was queued earlier
                            self._writes_job_pid = False
                            del with_pid["JobPid"]
                        self._note(with_pid, refused)
                        return
                # Claim the names that matter most, before the job can use them all up.
                changes = {**{name: None for name in _PEAK if name not in self._shown}, **changes}
                self._shown.pop("JobPid", None)
                self._note(changes, starter.set_attributes(changes, immediate=False))
        except ChirpError as error:
            self._job.log.warn(f"live figures did not reach the job ad: {error}")

    def _first_write(self, record: Record) -> dict[str, object]:
        """JobPid or the timeline. Most shadows overwrite a JobPid that is not job-pid's, so the two take turns."""
        timeline: dict[str, object] = {"ChirpTimeline": record["timeline"]} if "timeline" in record else {}
        if not self._writes_job_pid:
            return timeline
        self._sent_pid_last = not (self._sent_pid_last and timeline)
        return {"JobPid": record.get("pid")} if self._sent_pid_last else timeline

    def _may_run_again(self, record: Record) -> bool:
        if record.get("end") == "evict" or record.get("exit_signal") == SIGKILL:  # a fast vacate, or an OOM hold
            return True
        return "end" in record and record.get("exit_code") != 0 and self._job.may_retry

    def _connect(self, timeout: float) -> Chirp:
        if not self._job.chirp_config:
            raise ChirpError("chirp is off for this job (ENABLE_CHIRP, or WantDelayedUpdates)")
        return Chirp(self._job.chirp_config, timeout)

    def _note(self, updates: dict[str, object], refused: dict[str, int]) -> None:
        self._shown.update({name: value for name, value in updates.items() if name not in refused})
        if refused:
            reason = describe_reply(next(iter(refused.values())))
            self._job.log.warn(f"the starter refused {', '.join(refused)}: {reason}")


def _differs(name: str, value: object, shown: object) -> bool:
    if name.endswith("Kb") and isinstance(value, int) and isinstance(shown, int):
        return abs(value - shown) > max(shown // 100, 256)  # a few pages more or less are no news
    return value != shown
