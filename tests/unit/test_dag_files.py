"""DAG files as DAGMan reads them, and `check` on a machine with no HTCondor. tests/pool runs them on real DAGMan."""

import json
import os

import pytest

from condor_hooks.dags.file import DagFile


def read(folder, text, **others):
    for name, content in {"w": text, **others}.items():
        (folder / f"{name}.dag").write_bytes(content.encode())
    return DagFile(str(folder / "w.dag"), str(folder), os.geteuid())


@pytest.mark.parametrize(
    "text",
    [
        "JOB a a.sub\nJOB b b.sub\nPARENT a CHILD b\n",
        "job a a.sub\r\n\r\n# a remark\r\nJob b b.sub\r\nparent a child b",
        'PARENT a \\\n  CHILD b\nJOB\ta  "a.sub"\nJOB b b.sub\n',
    ],
)
def test_a_file_as_people_write_it(tmp_path, text):
    dag = read(tmp_path, text)
    assert (dag.mistakes, dag.descendants("a"), dag.nodes["a"].path) == ([], {"b"}, str(tmp_path / "a.sub"))


def test_many_parents_and_many_children(tmp_path):
    dag = read(tmp_path, "".join(f"JOB {name} x\n" for name in "abcde") + "PARENT a b CHILD c d\nPARENT d CHILD e\n")
    assert (dag.descendants("a"), dag.descendants("a", 1), dag.cycle()) == (set("cde"), set("cd"), [])


def test_a_splice_has_its_own_names_and_variables(tmp_path):
    inner = 'JOB x x.sub\nVARS ALL_NODES size="2"\n'
    text = 'JOB a a.sub\nSPLICE s inner.dag\nPARENT a CHILD s\nVARS ALL_NODES size="1"\nVARS a say="\\"hi\\""\n'
    dag = read(tmp_path, text, inner=inner)
    details = dag.details()
    assert dag.descendants("a") == {"s+x"}
    assert (details.variables_of("a"), details.variables_of("s+x")) == ({"size": "1", "say": '"hi"'}, {"size": "2"})


def test_a_cycle_is_given_without_the_nodes_that_only_lead_to_it(tmp_path):
    dag = read(tmp_path, "JOB a x\nJOB b x\nJOB c x\nPARENT a c CHILD b\nPARENT b CHILD c\n")
    assert [node.name for node in dag.cycle()] == ["b", "c"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("JOBB b x", "Did you mean JOB?"),
        ("JOB b", "needs a name and a file"),
        ("JOB a y", "there is a node a already"),
        ("PARENT a CHILD", "PARENT needs nodes"),
        ("RETRY z 3", "no such node"),
        ("SCRIPT a run.sh", "SCRIPT needs PRE"),
        ("INCLUDE nowhere.dag", "cannot be read"),
        ("INCLUDE w.dag", "already"),
    ],
)
def test_a_mistake_is_named(tmp_path, line, words):
    assert words in read(tmp_path, f"JOB a x\n{line}\n").mistakes[0].what


def test_check_without_htcondor_finds_a_dags_own_mistakes_and_says_what_it_left_out(cli, tmp_path):
    (tmp_path / "a.sub").write_text("executable = run.sh\nrequest_memory = 4\nqueue\n")
    read(tmp_path, "JOB a a.sub\nJOB b lost.sub\nPARENT a CHILD z\n")
    process = cli.start("check", "w.dag", "--json")
    answer = json.loads(process.communicate()[0])
    found = [(each["level"], each["cause"], each["line"]) for each in answer["findings"]]
    assert (process.returncode, found) == (
        1,
        [("error", "submit", 2), ("error", "dag_file", 3), ("warning", "unit", 2)],
    )
    assert "condor_submit is not on the PATH" in answer["left_out"][0]
