"""Awkward values, printed by the library and sent through the real daemons."""

import ast

from condor_hooks.classads import parse_ad
from harness.pool import LIB, run, write_executable
from harness.values import SAFE_VALUES

PRELUDE = f"""#!/usr/bin/python3 -I
import os, sys
sys.path[:0] = ["{LIB}", "/project/tests"]
from condor_hooks.chirp import Chirp
from condor_hooks.classads import format_ad, parse_ad
from harness.values import SAFE_VALUES
"""


def assert_all_arrived(values, prefix):
    for name, sent in SAFE_VALUES.items():
        arrived = values[prefix + name]
        if isinstance(sent, float):  # HTCondor prints 16 digits
            assert (type(arrived), f"{arrived:.14e}") == (float, f"{sent:.14e}"), name
        else:
            assert (type(arrived), arrived) == (type(sent), sent), name


def test_chirp_both_ways(pool):
    pool.set_up()
    script = """
with Chirp(os.environ["_CONDOR_CHIRP_CONFIG"], 60) as starter:
    for prefix, immediate in (("Now_", True), ("ChirpLater_", False)):
        assert not starter.set_attributes({prefix + n: v for n, v in SAFE_VALUES.items()}, immediate=immediate)
    print(starter.set_attributes({"NoPrefix": 1}, immediate=False), end=" ")
    print(starter.set_attributes({"Owner": "x"}, immediate=True))
"""
    job = pool.submit(PRELUDE + script, want_io_proxy=True)
    ad = job.finished()
    assert (ad["ExitCode"], ad["NumJobStarts"], job.read("err")) == (0, 1, "")
    assert job.read("out").startswith("{'NoPrefix': 1} {'Owner': -")
    values = parse_ad(ad.text.encode("utf-8", "surrogateescape")).to_dict()
    assert_all_arrived(values, "Now_")
    assert_all_arrived(values, "ChirpLater_")
    # By HTCondor's own reading too, not only by ours.
    assert ad["ChirpLater_backslash_quote"] == ad["Now_backslash_quote"] == SAFE_VALUES["backslash_quote"]
    assert ad["Second"] is None


def test_cron_output_and_the_ad_that_a_job_reads(pool):
    script = "sys.stdout.buffer.write(format_ad({'Cron_' + n: v for n, v in SAFE_VALUES.items()}))"
    probe = write_executable("/opt/awkward", PRELUDE + script)
    pool.set_up(config=f"STARTD_CRON_JOBLIST = A\nSTARTD_CRON_A_EXECUTABLE = {probe}\nSTARTD_CRON_A_PERIOD = 300")
    pool.wait_for_slot(lambda ad: ad["Cron_plain"], "the probe's ad")
    text = run("condor_status", "-long").stdout.encode("utf-8", "surrogateescape")
    assert_all_arrived(parse_ad(text).to_dict(), "Cron_")
    script = """
ad = parse_ad(open(os.environ["_CONDOR_MACHINE_AD"], "rb").read())
print(ascii({name: ad.get("Cron_" + name) for name, value in SAFE_VALUES.items() if isinstance(value, str)}))
"""
    job = pool.submit(PRELUDE + script)
    job.finished()
    assert ast.literal_eval(job.read("out")) == {
        name: text for name, text in SAFE_VALUES.items() if isinstance(text, str)
    }
