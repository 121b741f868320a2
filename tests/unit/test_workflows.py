"""Which jobs are of one kind."""

import pytest

from condor_hooks.classads import parse_ad
from harness.ads import judged

UUID = "0a1b2c3d-0000-1111-2222-333344445555"


def kind_of(text):
    return judged(parse_ad(text.replace("; ", "\n").encode()).to_dict()).kind


@pytest.mark.parametrize(
    ("text", "manager", "step"),
    [
        ('bps_job_label = "isr"; bps_job_quanta = "isr:1"; DAGNodeName = "x"', "bps", "isr"),
        ('bps_job_label = "visit"; bps_job_quanta = "isr:1;calibrate:2"', "bps cluster", "visit"),
        ('bps_job_label = "finalJob"', "bps", "finalJob"),
        (f'DAGNodeName = "{UUID}_isr_903342_10"', "bps", "isr"),
        ("bps_job_label = 7", "bps", "7"),
        ('pegasus_wf_xformation = "montage::mAdd:1.0"; DAGNodeName = "x"', "pegasus", "montage::mAdd:1.0"),
        ('DAGNodeName = "align_liver"; JobSubmitFile = "a/align.sub"; Cmd = "/a/align.sh"', "dagman", "align"),
        ('DAGNodeName = "align_liver"', "dagman", "align"),
        ('DAGNodeName = "outer+sort_12_b"; JobSubmitFile = "node.sub"; Cmd = "/a/run"', "dagman", "sort (run)"),
        ('DAGNodeName = "A"; JobSubmitFile = "fit7.sub"; Cmd = "/a/fit"', "dagman", "fit"),
        ('DAGNodeName = "17"; JobSubmitFile = "fit.sub"', "dagman", "fit"),
        ('DAGNodeName = "17"; Cmd = "/a/fit"', "dagman", "(fit)"),
        ('DAGNodeName = "merge"', "dagman", "merge"),
        ('JobBatchName = "bwa-mem-12"; Arguments = "-m snakemake --cores 1"', "snakemake", "bwa-mem"),
        (f'JobBatchName = "g-{UUID}"; Args = "--snakefile S"', "snakemake", "g"),
        ('Cmd = "/bin/bash"; Args = ".snakemake/tmp.x/snakejob.bwa_map.4.sh"', "snakemake job script", "bwa_map"),
        ('JobBatchName = "nf-QC_RAW_(a_1)"', "nextflow", "QC_RAW"),
        ('JobBatchName = "nf-QC"; Cmd = "/w/.command.run"', "nextflow", "QC"),
        ('JobBatchName = "mine"; Cmd = "/w/.command.run"', "nextflow without names", "mine"),
        (
            'Cmd = "/.command.run"; RequestMemory = 9; AutoSizeOriginalMemory = 7',
            "nextflow without names",
            "Nextflow tasks of 7 MB and 1 CPU",
        ),
        ('ToilJobName = "trim"; Cmd = "/bin/sh"', "toil", "trim"),
        ('DaskWorkerMemory = 9; JobBatchName = "HTCondorCluster-3"', "dask", "HTCondorCluster"),
        ('JobBatchName = "nf-QC"; Cmd = "/w/fit"', "submit file", "nf-QC"),
        ('JobBatchName = "run-2024"; Cmd = "/a/fit"', "submit file", "run-2024"),
        ('Cmd = "/a/fit"', "submit file", "/a/fit"),
        ('Cmd = "/usr/bin/python3"; Arguments = "-u train.py 7"', "submit file", "/usr/bin/python3 train"),
        ("ClusterId = 4", "submit file", "4"),
    ],
)
def test_step(text, manager, step):
    kind = kind_of(text)
    assert kind.manager == manager
    assert kind.step == step


def test_two_owners_jobs_are_never_of_one_kind():
    assert kind_of('Owner = "a"; Cmd = "/fit"') != kind_of('Owner = "b"; Cmd = "/fit"')


@pytest.mark.parametrize("name", ["DAGNodeName", "JobBatchName", "Arguments", "UserLog", "JobSubmitFile"])
def test_a_huge_name_is_cut_and_does_not_hang(name):
    assert len(kind_of(f'Cmd = "/bin/sh"; Args = "snakemake"; {name} = "{"-" * 200_000}x"').step) <= 200_001
