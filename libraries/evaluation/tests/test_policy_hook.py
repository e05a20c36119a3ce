"""The hook `load_policy`: what reaches it, and what a run does with its factory."""

import json
from pathlib import Path

import pytest
from sample_plugin import plugin

from envcore.evaluation.running.loading import is_for_plugins

LOADER = """
import envcore, numpy as np

def note(word):
    with open("events", "a") as log:
        print(word, file=log)

class Factory:
    def __call__(self, envs, fault=None):
        def act(obs):
            if fault:
                raise {"error": ValueError, "ctrl-c": KeyboardInterrupt}[fault]
            return np.ones_like(obs)
        return act

    def close(self):
        note("closed")

@envcore.hookimpl
def load_policy(source):
    if source.endswith(".mine"):
        note("loaded")
        return Factory()
"""


def test_only_todays_forms_stay_with_the_core():
    stay = ["random", len, "a.b:make", "dir/my-file.py:make", "C:\\runs\\mine.py:make"]
    go = [Path("a.b"), "ws://host:8000", "host:8000", "C:\\runs\\go1.onnx", "runs/a", "ws://a/b:c"]
    assert [one for one in stay if is_for_plugins(one)] == []
    assert [one for one in go if not is_for_plugins(one)] == []


@pytest.fixture
def run(site):
    site.add("walk", plugin("walk"))
    site.add("loader", LOADER)
    (site.folder / "a.mine").write_text("1")
    return lambda *words, exits=0: site.envcore(
        "run", "walk/Walk-v0", "--policy", *words, exits=exits
    )


@pytest.mark.parametrize(("fault", "code"), [("null", 0), ("error", 1), ("ctrl-c", 130)])
def test_it_is_loaded_once_and_closed_once_however_the_run_ends(site, run, fault, code):
    run("a.mine", "--policy-option", f"fault={fault}", "--out=run", "--videos=2", exits=code)
    assert (site.folder / "events").read_text().split() == ["loaded", "closed"]


def test_its_file_is_digested(site, run):
    summary = json.loads(run("a.mine", "--out=run", "--json").stdout)
    assert summary["versions"].keys() == {
        "python",
        "envcore",
        "gymnasium",
        "numpy",
        "plug_walk",
        "plug_loader",
    }
    assert "reused: 32" in run("a.mine", "--out=run").stdout
    (site.folder / "a.mine").write_text("2")
    assert (
        "a.mine (the file of the policy) has changed" in run("a.mine", "--out=run", exits=1).stderr
    )


def test_two_claims_and_none_are_errors(site, run):
    assert "no such file" in run("absent.pt", exits=1).stderr
    site.add("rival", LOADER)
    message = run("a.mine", exits=1).stderr
    assert "plug_loader" in message and "plug_rival" in message
    assert (site.folder / "events").read_text().split().count("closed") == 2


def test_a_users_own_factory_is_never_closed(site, run):
    (site.folder / "my-own.py").write_text(LOADER + "\nshared = Factory()")
    run("my-own.py:shared"), run("my-own:shared")
    assert not (site.folder / "events").exists()


@pytest.mark.slow
def test_the_kit_fails_a_plugin_that_claims_every_source(site):
    site.add("greedy", "import envcore\n@envcore.hookimpl\ndef load_policy(source): return print")
    assert "load_policy claims" in site.envcore("check", "greedy", exits=1).stdout
