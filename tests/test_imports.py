"""Which way imports point, and what plugins may import."""

import ast
import fnmatch
import graphlib
import importlib
import inspect
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = [ROOT / "core/src", *ROOT.glob("libraries/*/src"), *ROOT.glob("plugins/*/src")]
FILES = {
    ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): file
    for source in SOURCES
    for file in source.rglob("*.py")
}
PROPER, FOR_PLUGINS, BUILT_ON_IT, COMMAND = range(4)
LEVELS = {
    **dict.fromkeys(["", "api", "hookspecs", "catalog", "errors", "creators", "_host"], PROPER),
    **dict.fromkeys(["options", "actions", "batching", "toolkit"], FOR_PLUGINS),
    **dict.fromkeys(["adapters", "testing"], BUILT_ON_IT),
    **dict.fromkeys(["cli", "__main__"], COMMAND),
}
# A batch's window and frame lists, loaded only when their render mode is asked for.
ON_DEMAND = {("envcore.creators", "envcore.toolkit.batch_rendering")}
REFERENCE = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))


def imports_of(module):
    """Each of our modules that it imports, with the name that it takes from there, if any."""
    tree = ast.parse(FILES[module].read_text())
    if FILES[module].name == "__init__.py":  # lazy names, as a type checker sees them
        tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((one.name, None) for one in node.names if one.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            for one in node.names:
                inner = f"{node.module}.{one.name}"
                yield (inner, None) if inner in FILES else (node.module, one.name)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "envcore":
            yield "envcore", node.attr


def package_of(module):
    return module.partition(".")[0]


def distribution_of(module):
    return next(source.parent.name for source in SOURCES if FILES[module].is_relative_to(source))


def level_of(module):
    if module == "_envcore_launcher":
        return COMMAND
    if module == "envcore.toolkit.aliases":  # names of types, which import nothing of ours
        return PROPER
    return LEVELS[[*module.split("."), ""][1]]


def test_within_the_core_imports_point_inwards():
    upwards = {
        (module, imported)
        for module in FILES
        if distribution_of(module) == "core"
        for imported, _ in imports_of(module)
        if distribution_of(imported) != "core" or level_of(imported) > level_of(module)
    }
    assert upwards == ON_DEMAND


def test_each_job_of_evaluation_imports_only_those_before_it():
    order = [
        "checkpoints",
        "digests",
        "own_code",
        "intervals",
        "user_files",
        "hookspecs",
        "abilities",
    ]
    order += ["running", "storing", "comparing", "reporting", "schedule", "job", "evaluate"]
    order += [
        "many_runs",
        "grid",
        "sweep",
        "selecting",
        "suite_tasks",
        "suite",
        "commands",
        "kit_checks",
    ]
    place = {
        module: order.index(module.split(".")[2])
        for module in FILES
        if module.startswith("envcore.evaluation.")
    }
    pairs = [(one, used) for one in place for used, _ in imports_of(one) if used in place]
    assert len(pairs) > 50
    assert [(one, used) for one, used in pairs if place[used] > place[one]] == []


def test_others_import_declared_names_only_and_no_plugin_imports_another():
    used = {
        (imported, name)
        for module in FILES
        if distribution_of(module) != "core"
        for imported, name in imports_of(module)
        if distribution_of(imported) != distribution_of(module) and name != "__version__"
    } - {("envcore", None)}
    assert len(used) > 60
    for module, name in used:
        assert package_of(module) == "envcore" and "._host" not in module and ".cli" not in module
        assert name in getattr(importlib.import_module(module), "__all__", ()), (module, name)


def project_of(module):
    folder = next(source.parent for source in SOURCES if FILES[module].is_relative_to(source))
    file = (ROOT if folder.name == "core" else folder) / "pyproject.toml"
    return tomllib.loads(file.read_text())["project"]


def test_each_module_has_the_owner_that_the_architecture_names():
    section = (ROOT / "docs/architecture.md").read_text().split("## Who owns")[1].split("\n## ")[0]
    rows = [re.findall("`(.*?)`", line) for line in section.splitlines() if line.startswith("| `")]

    def owner_in_table(module):
        plugin = package_of(module).removeprefix("envcore_")
        for owner, *patterns in rows:
            for pattern in (one.replace("NAME", plugin) for one in patterns):
                if fnmatch.fnmatch(module, pattern) or fnmatch.fnmatch(module, f"{pattern}.*"):
                    return owner.replace("NAME", plugin.replace("_", "-"))
        return None

    assert {m: owner_in_table(m) for m in FILES} == {m: project_of(m)["name"] for m in FILES}


@pytest.mark.parametrize("folder", [source.parent.name for source in SOURCES[1:]])
def test_a_distribution_requires_those_of_ours_that_it_imports_and_no_other(folder):
    modules = [module for module in FILES if distribution_of(module) == folder]
    project = project_of(modules[0])
    imported = {project_of(used)["name"] for one in modules for used, _ in imports_of(one)}
    required = {re.match(r"[\w-]+", one)[0] for one in project["dependencies"]}
    ours = {name for name in required if name.startswith("envcore")}
    assert ours == imported - {project["name"]}


def test_the_core_is_small_and_imports_no_heavy_library():
    texts = [file.read_text() for file in (ROOT / "core/src").rglob("*.py")]
    assert sum(text.count("\n") for text in texts) < 6300
    heavy = re.compile(r"^\s*(?:import|from) (?:jax|mujoco|ray|scipy)\b", re.MULTILINE)
    assert heavy.search("    import jax") and not any(map(heavy.search, texts))


@pytest.mark.parametrize("package", sorted({package_of(module) for module in FILES}))
def test_there_is_no_cycle(package):
    graph = {
        module: {imported for imported, _ in imports_of(module)} - {package}
        for module in FILES
        if package_of(module) == package
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


@pytest.mark.parametrize(
    "module",
    [
        module
        for module, file in FILES.items()
        if module.startswith("envcore.") and "\n__all__ =" in file.read_text()
    ],
)
def test_declared_names_are_in_the_reference_with_their_arguments(module):
    assert f".. automodule:: {module}\n" in REFERENCE
    for name in (loaded := importlib.import_module(module)).__all__:
        value = getattr(loaded, name)
        if inspect.isfunction(value) and "hookspecs" not in module:
            for argument in inspect.signature(value).parameters:
                assert f"{argument}: " in value.__doc__, (name, argument)
        elif inspect.isclass(value):
            assert value.__doc__
