"""bps_dag.py PROGRAM SIZES_JSON [submit]: a DAG by ctrl_bps_htcondor's own code, with requests from memory.yaml."""

import json
import os
import sys
import uuid
from collections import Counter

from lsst.ctrl.bps import (
    BPS_DEFAULTS,
    BPS_SEARCH_ORDER,
    BpsConfig,
    GenericWorkflow,
    GenericWorkflowExec,
    GenericWorkflowJob,
)
from lsst.ctrl.bps.htcondor import HTCondorService
from lsst.ctrl.bps.htcondor.htcondor_workflow import HTCondorWorkflow

SERVICE = "lsst.ctrl.bps.htcondor.HTCondorService"
config = BpsConfig("memory.yaml", BPS_SEARCH_ORDER, BPS_DEFAULTS, SERVICE)
config.update({"submitPath": os.getcwd(), "subDirTemplate": "{label}", "bpsUseShared": True, "uniqProcName": "w"})
workflow = GenericWorkflow("w")
workflow.run_attrs.update(bps_isjob="True", bps_run="w", bps_operator="submitter", bps_project="p", bps_campaign="c")
for label, (size, count) in json.loads(sys.argv[2]).items():
    for number in range(count):
        job = GenericWorkflowJob(f"{uuid.uuid4()}_{label}_{number}", label, quanta_counts=Counter({label: 1}))
        job.executable = GenericWorkflowExec("task", sys.argv[1], False)
        job.arguments = f"{size} 1"
        options = {"curvals": {"curr_pipetask": label}}
        job.request_memory = config.search("requestMemory", opt=options)[1]
        job.memory_multiplier = config.search("memoryMultiplier", opt=options)[1]
        job.number_of_retries = config.search("numberOfRetries", opt=options)[1]
        job.attrs["AutoSizeLower"] = True
        workflow.add_job(job)
written = HTCondorWorkflow.from_generic_workflow(config, workflow, os.getcwd(), SERVICE)
written.write(os.getcwd())
if sys.argv[3:] == ["submit"]:
    HTCondorService(config).submit(written)
