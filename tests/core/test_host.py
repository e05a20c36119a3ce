"""Plugins that hang, crash or talk; switching them off; and former import paths."""

import argparse
import json

import pytest
from processes import ABORTED
from sample_plugin import plugin

import envcore
from envcore.toolkit.commands import add_command, dispatch

NOISE = """
import atexit, ctypes, os
print("python"), os.write(1, b"descriptor")
ctypes.CDLL(None if os.name == "posix" else "ucrtbase").puts(b"C")
atexit.register(print, "farewell")
"""


@pytest.mark.slow
def test_doctor_names_plugins_that_hang_or_abort_and_reports_the_rest(site):
    site.add("aborts", "import os; os.abort()")
    site.add("good", plugin("good"))
    site.add("hangs", "import time; time.sleep(999)")
    site.add("waits", "import threading; threading.Event().wait()")
    report = site.envcore("doctor", exits=1).stdout
    for name, cause in [("aborts", ABORTED), ("hangs", "It hung"), ("waits", "It hung")]:
        section = report.partition(f"\n{name} (plug_{name} 0.3)\n")[2].partition("\n\n")[0]
        assert cause in section and f"ENVCORE_DISABLE_PLUGINS={name}" in section
    assert "good/Walk-v0 can be made" in report


@pytest.mark.slow
def test_the_other_commands_outlive_a_plugin_that_aborts(site):
    site.add("aborts", "import os; os.abort()")
    site.add("good", plugin("good"))
    for words in (["check", "aborts"], ["check", "good"], ["run", "aborts/Any-v0"]):
        assert "ENVCORE_DISABLE_PLUGINS=aborts" in site.envcore(*words, exits=1).stderr
    listing = json.loads(site.python("-m", "envcore", "list", "--json", exits=0).stdout)
    assert any(ABORTED in item["problem"] for item in listing["problems"])
    site.envcore("run", "good/Walk-v0", exits=0)


def test_only_our_output_is_on_stdout(site):
    site.add(
        "loud",
        plugin("loud", "    return Walk(**", "    print('made')\n    return Walk(**") + NOISE,
    )
    listing = site.envcore("list", "--json", exits=0)
    assert json.loads(listing.stdout)["envs"][0]["id"] == "loud/Walk-v0"
    scored = site.envcore("run", "loud/Walk-v0", "--json", exits=0)
    assert json.loads(scored.stdout)["episodes"] == 32
    assert all(word in scored.stderr for word in ("python", "descriptor", "made", "farewell"))


def test_either_spelling_disables_a_plugin_and_a_typo_warns(site):
    site.add("two_words", plugin("two_words"))
    code = "import envcore, gymnasium; print('two_words/Walk-v0' in gymnasium.registry)"
    usual = site.variables["ENVCORE_DISABLE_PLUGINS"]
    for name in ("two_words", "two-words"):
        site.variables["ENVCORE_DISABLE_PLUGINS"] = f"{usual},{name}"
        done = site.python("-c", code)
        assert (done.stdout, done.stderr) == ("False\n", "")
    site.variables["ENVCORE_DISABLE_PLUGINS"] = f"{usual},two_wrds"
    done = site.python("-c", code)
    assert done.stdout == "True\n" and "Did you mean 'two_words'" in done.stderr


def test_the_core_proper_loads_nothing_that_is_built_on_it(site):
    loaded = site.run("import envcore, sys; print(*sys.modules)").split()
    parts = {name.split(".")[1] for name in loaded if name.startswith("envcore.")}
    assert parts == {"_host", "api", "catalog", "errors", "hookspecs", "toolkit"}
    assert [name for name in loaded if "envcore.toolkit." in name] == ["envcore.toolkit.aliases"]


def test_dir_shows_lazy_names(site):
    assert site.run("import envcore; print({*envcore.__all__} - {*dir(envcore)})") == "set()\n"


@pytest.mark.posix
def test_the_cache_folder(site):
    code = "from envcore.toolkit.cache import cache_folder; print(cache_folder())"
    site.variables |= {"HOME": "/home/me", "ENVCORE_CACHE": None, "XDG_CACHE_HOME": None}
    assert site.run(code) == "/home/me/.cache/envcore\n"
    site.variables["XDG_CACHE_HOME"] = "/fast"
    assert site.run(code) == "/fast/envcore\n"


def test_a_package_adds_a_command_and_a_hook(site):
    site.add(
        "greeter",
        """
        import envcore
        @envcore.hookimpl
        def greeting(name):
            return f"hello {name}"
        """,
    )
    (site.folder / "greetings.py").write_text(
        "from envcore.hookspecs import hookspec\n"
        "from envcore.toolkit.commands import add_command\n"
        "from envcore.toolkit.hosting import REGISTRY\n"
        "@hookspec(firstresult=True)\n"
        "def greeting(name): ...\n"
        "def greet(args):\n"
        "    print(REGISTRY.call(REGISTRY.plugin('greeter').hooks, 'greeting', name=1))\n"
        "def add_to(commands): add_command(commands, 'greet', greet)\n"
    )
    assert "unknown hook 'greeting'" in site.envcore("doctor").stdout
    with (site.folder / "plug_greeter-0.3.dist-info/entry_points.txt").open("a") as file:
        file.write("[envcore.hookspecs]\ngreetings = greetings\n")
        file.write("[envcore.commands]\ngreet = greetings\nbroken = absent_module\n")
    assert site.envcore("greet", exits=0).stdout == "hello 1\n"
    assert "compare" in site.envcore("--help", exits=0).stdout


def test_no_command_shows_a_secret_in_an_error(capsys):
    def fails(args):
        raise envcore.OptionError("Cannot use {'api_key': 'SECRET1', 'url': 'ws://me:SECRET2@h'}.")

    parser = argparse.ArgumentParser()
    add_command(parser.add_subparsers(), "go", fails).add_argument("--option", action="append")
    words = ["go", '--option=kwargs={"api_key": "SECRET1"}', "--option", "url=ws://me:SECRET2@h"]
    assert dispatch(parser, words) == 1
    hidden = "{'api_key': '[hidden]', 'url': 'ws://[hidden]@h'}"
    assert capsys.readouterr().err == f"error: Cannot use {hidden}.\n"
