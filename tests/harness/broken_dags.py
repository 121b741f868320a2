"""Small DAGs that go wrong, or only seem to, each as its files. The outermost is always work.dag."""


def sub(script, more=""):
    return f"executable = {script}\nerror = $(JOB).err\nrequest_memory = 128\n{more}\nqueue\n"


COMMON = {
    "good.sh": "#!/bin/sh\n",
    "bad.sh": "#!/bin/sh\necho 'no such sample' >&2\nexit 3\n",
    "mended.sh": "#!/bin/sh\n[ -e tried ] || { touch tried; exit 1; }\n",
    "good.sub": sub("good.sh"),
    "bad.sub": sub("bad.sh"),
    "mended.sub": sub("mended.sh", "should_transfer_files = NO"),
    "held.sub": sub("good.sh", "should_transfer_files = YES\ntransfer_input_files = in.dat"),
    "slow.sub": "executable = /bin/sleep\narguments = 900\nrequest_memory = 128\nqueue\n",
}
AFTER = "JOB b good.sub\nJOB c good.sub\nPARENT a CHILD b\nPARENT b CHILD c\n"


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in {**COMMON, **files}.items()}


DAGS = {
    "pre": {"work.dag": f"JOB a good.sub\nSCRIPT DEBUG a.debug ALL PRE a bad.sh\n{AFTER}"},
    "post": {"work.dag": f"JOB a good.sub\nSCRIPT POST a bad.sh\n{AFTER}"},
    "pre, still running": {"work.dag": f"JOB a good.sub\nSCRIPT PRE a bad.sh\nJOB slow slow.sub\n{AFTER}"},
    "no script": {"work.dag": f"JOB a good.sub\nSCRIPT PRE a nowhere.sh\n{AFTER}"},
    "no submit file": {"work.dag": f"JOB a nowhere.sub\n{AFTER}"},
    "wrong submit file": {"work.dag": f"JOB a wrong.sub\n{AFTER}", "wrong.sub": sub("good.sh", "request_cpus = 2 +")},
    "no executable": {"work.dag": f"JOB a wrong.sub\n{AFTER}", "wrong.sub": sub("nowhere.sh")},
    "no parse": {"work.dag": "JOB a good.sub\nJOBB b good.sub\n"},
    "no such node": {"work.dag": "JOB a good.sub\n\nPARENT a CHILD z\n"},
    "cycle": {"work.dag": f"JOB a good.sub\n{AFTER}PARENT c CHILD b\n"},
    "job": {"work.dag": f"JOB a bad.sub\nRETRY a 1\nJOB d good.sub\n{AFTER}"},
    "held": {"work.dag": f"JOB a held.sub\n{AFTER}"},
    "sub-DAG": {
        "work.dag": f"SUBDAG EXTERNAL a inner.dag DIR in\n{AFTER}",
        **inside("in", {"inner.dag": "JOB x bad.sub\nJOB y good.sub\nPARENT x CHILD y\n"}),
    },
    "held in a sub-DAG": {"work.dag": f"SUBDAG EXTERNAL a inner.dag\n{AFTER}", "inner.dag": "JOB x held.sub\n"},
    "splice": {
        "work.dag": f"SPLICE a inner.dag DIR in\n{AFTER}",
        **inside("in", {"inner.dag": "JOB x bad.sub\nJOB y good.sub\nPARENT x CHILD y\n"}),
    },
    "forgiven": {"work.dag": f"JOB a bad.sub\nSCRIPT POST a good.sh\n{AFTER}"},
    "blamed": {"work.dag": f"JOB a bad.sub\nSCRIPT POST a mended.sh\n{AFTER}"},
    "skipped": {"work.dag": f"JOB a good.sub\nSCRIPT PRE a bad.sh\nPRE_SKIP a 3\n{AFTER}"},
    "retried": {"work.dag": f"JOB a mended.sub\nRETRY a 2\n{AFTER}"},
    "rescued": {"work.dag": f"JOB z good.sub\nJOB a mended.sub\nPARENT z CHILD a\n{AFTER}"},
    "aborted": {"work.dag": f"JOB a bad.sub\nABORT-DAG-ON a 3 RETURN 1\nJOB slow slow.sub\n{AFTER}"},
    "removed": {"work.dag": f"JOB a slow.sub\n{AFTER}"},
    "node removed": {"work.dag": f"JOB a slow.sub\n{AFTER}"},
    "no parse in a sub-DAG": {
        "work.dag": f"SUBDAG EXTERNAL a inner.dag\n{AFTER}",
        "inner.dag": "JOB x good.sub\nPARENT x CHILD z\n",
    },
    "retried sub-DAG": {
        "work.dag": f"SUBDAG EXTERNAL a inner.dag\nRETRY a 1\n{AFTER}",
        "inner.dag": "JOB x mended.sub\n",
    },
    "one of three": {
        "work.dag": f"JOB a three.sub\n{AFTER}",
        "three.sh": "#!/bin/sh\n[ $1 = 1 ] && exit 1\nexec sleep 900\n",
        "three.sub": sub("three.sh", "arguments = $(Process)").replace("queue", "queue 3"),
    },
    "final": {"work.dag": f"JOB a bad.sub\nFINAL tidy good.sub\nJOB n good.sub NOOP\n{AFTER}"},
    "inline": {"work.dag": f"JOB a {{\n  executable = bad.sh\n  error = a.err\n}}\n{AFTER}"},
}
