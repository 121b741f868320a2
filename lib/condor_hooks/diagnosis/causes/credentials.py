"""The job's token, ticket or proxy is missing or has expired."""

from __future__ import annotations

from ...jobs.holds import Cause, Stop
from .reasons import Told, with_reason


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.CREDENTIALS:
        return None
    if "proxy" in stop.reason.lower():
        fix = "Renew the proxy, as with voms-proxy-init."
    else:
        fix = "Store fresh credentials. Submitting a job that needs them does that, as does condor_store_cred."
    return Told(with_reason("for missing or expired credentials", stop), fix)
