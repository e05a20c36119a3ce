"""Digests a run's policy, wrappers and options, so that a folder holds one policy's rows only.

Names prove nothing: two closures share one, and a file of weights is overwritten. So each part
that can be read gets a digest, and each part that cannot is listed.
"""

import argparse
import dataclasses
import dis
import enum
import functools
import inspect
import logging
import numbers
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from envcore.errors import DataError, summarize
from envcore.evaluation import digests
from envcore.evaluation.own_code import code_digests
from envcore.evaluation.running.loading import OpenedPolicy
from envcore.evaluation.running.random_policy import random_policy
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing import versions
from envcore.evaluation.storing.versions import OUR_PACKAGES
from envcore.evaluation.user_files import file_of
from envcore.toolkit.aliases import JsonObject, PolicyFactory, Unchecked
from envcore.toolkit.hosting import REGISTRY, plugin_info
from envcore.toolkit.redaction import is_secret_name, secrets_in, without_secrets

# These are compared only where both runs have them: bytecode differs between Pythons, and the
# modules that a package shows depend on what else has been imported.
CODE, MODULE = "the code of ", "the module "
UNSEEN_WEIGHTS = "the policy's weights"
ENV_CODE, ENV_IMPORTS = "the env's code", "the code that the env imports"
ADDRESS_PARTS = "a hidden part of an address"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLAIN = (type(None), numbers.Number, bytes, range, enum.Enum, np.bool_, np.dtype)
_PLAIN_NAMES = ("torch.device", "torch.dtype")
_DEEPEST = 32


class Identity:
    """The digests of all that a run's results depend on.

    `digests` maps a label, such as "the source of the policy", to a digest. `paths` has the file
    behind each label that is about one.

    `unknown` lists what could not be read, such as a closure. `shipped` has the labels of source
    files that are envcore's own. Those get no digest, so that an upgrade does not stop a run from
    resuming: the `describe_change` hook says when a release scores otherwise.

    `hints` are digests of what may change without changing a result, such as a key. `versions`
    are those of the packages that the run uses, of which `simulators` hold the env or its engine.
    """

    def __init__(self, settings: Settings, policy: OpenedPolicy, on_ray: bool = False) -> None:
        self.versions = versions.versions_used(settings, policy, on_ray)
        self.simulators = versions.simulators_used(settings)
        self.digests: dict[str, str] = {}
        self.paths: dict[str, str] = {}
        self.unknown: list[str] = []
        self.shipped: set[str] = set()
        self._weights = settings.files
        self._visited: set[int] = set()
        if policy.plugin:
            self._add_checkpoint(settings, policy.factory)
        elif policy.factory is not random_policy:
            self._add("the policy", policy.factory)
        for index, (wrapper, options) in enumerate(settings.loaded_wrappers(), 1):
            if callable(wrapper):
                self._add(f"wrapper {index}", wrapper)
            self._add_each(f"wrapper {index}'s option", options)
        self._add_each("the option", settings.options)
        self._add_each("the reset option", settings.reset_options)
        self._add_each("the env's", _sources_of(settings))
        self._add_each("the policy option", settings.policy_options)
        secrets = list(secrets_in(settings.with_secrets()))
        if unsure := [secret.text for secret in secrets if not secret.is_sure]:
            self.digests[ADDRESS_PARTS] = _hint_at(unsure)
        modules = versions.env_modules(settings)
        self.hints = {
            ENV_CODE: _digest_of_own_code(modules),
            ENV_IMPORTS: _digest_of_imports(modules),
        }
        if secrets:
            self.hints["the secrets"] = _hint_at([secret.text for secret in secrets])

    def to_json(self) -> JsonObject:
        """Return the entries that `settings.json` keeps."""
        return {
            "digests": self.digests,
            "files": self.paths,
            "unidentified": self.unknown,
            "hints": self.hints,
            "versions": self.versions,
            "simulators": self.simulators,
        }

    def _add_checkpoint(self, settings: Settings, factory: PolicyFactory) -> None:
        """Digest the files that a plugin loaded a policy from. With none, it needs a version."""
        given: Any = getattr(factory, "source", settings.policy)
        source = os.path.expanduser(given)  # noqa: PTH111
        files = getattr(factory, "files", [source] if os.path.exists(source) else [])  # noqa: PTH110
        for index, file in enumerate(files):
            label = f"the policy's part {index + 1}" if index else "the policy"
            self._add(label, file)
            if label in self.digests:  # its content counts, and not where it lies
                self.digests[label] = digests.text_digest(Path(file).name)
        if not files and settings.policy_options.get("version") is None:
            self.unknown.append(UNSEEN_WEIGHTS)

    def _add_each(self, label: str, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if not (is_secret_name(name) and isinstance(value, str | int)):
                self._add(f"{label} {name}", value)

    def _add(self, label: str, value: Unchecked) -> None:
        try:
            self.digests[label] = digests.text_digest(self._spell(label, value, 0))
        except DataError:
            raise
        except Exception as error:  # a user's object may raise anything
            reason = error if type(error) is TypeError else summarize(error)
            self.unknown.append(f"{label} ({reason})")

    def _spell(self, label: str, value: Unchecked, depth: int) -> str:
        """Write a value as text that differs if the value does, and digest a file it names."""

        def each(items: Any) -> list[str]:
            return [
                f"{key}: {self._spell(f'{label}[{key}]', one, depth + 1)}" for key, one in items
            ]

        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        if depth > _DEEPEST:
            raise TypeError("it is nested too deeply")
        if isinstance(value, str | os.PathLike):
            self._add_path(label, os.fsdecode(value))
            return repr(without_secrets(os.fsdecode(value)))
        if isinstance(value, _PLAIN) or kind in _PLAIN_NAMES:
            return repr(value.item() if isinstance(value, np.generic) else value)
        if inspect.isroutine(value) or inspect.isclass(value):
            return self._spell_definition(label, value)
        if hasattr(value, "dtype") and hasattr(value, "shape") and hasattr(value, "__array__"):
            return digests.array_digest(value)
        if isinstance(value, Mapping):
            value = {
                key: one
                for key, one in value.items()
                if not (is_secret_name(key) and isinstance(one, str))
            }
            return str(
                sorted(each((self._spell(label, k, depth + 1), v) for k, v in value.items()))
            )
        if isinstance(value, list | tuple):
            return str(each(enumerate(value)))
        if isinstance(value, set | frozenset):
            return str(sorted(each(("", one) for one in value)))
        if isinstance(value, functools.partial):
            return str(
                each([("function", value.func), *enumerate(value.args), *value.keywords.items()])
            )
        if isinstance(value, argparse.Namespace | SimpleNamespace):
            return str(sorted(each(vars(value).items())))
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return str(each({"": type(value), **fields, **getattr(value, "__dict__", {})}.items()))
        raise TypeError(f"an object of the class {type(value).__qualname__}")

    def _add_path(self, label: str, text: str) -> None:
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (which never raises)
        if os.path.isfile(path):  # noqa: PTH113 (nor does this)
            self._add_file(f"the file of {label}", path)
        elif text and os.path.isdir(path):  # noqa: PTH112
            for file in list(digests.files_in(path)):
                self._add_file(f"{file.relative_to(path)} in the folder of {label}", file)

    def _add_file(self, label: str, path: Path) -> None:
        written = path.stat().st_mtime_ns
        self.digests[label], self.paths[label] = digests.file_digest(path), str(path)
        self._weights.add(path, written, self.digests[label])

    def _spell_definition(self, label: str, value: Unchecked) -> str:
        """Name a function or class, and digest its source. Refuse one that has no file or name."""
        if inspect.ismethod(value):
            return f"{self._spell(label, value.__self__, 1)}.{value.__name__}"
        module, name = sys.modules.get(value.__module__ or ""), value.__qualname__
        found = functools.reduce(lambda at, part: getattr(at, part, None), name.split("."), module)
        # A lambda at the top of a file is still known by the name that it was assigned to.
        if name == "<lambda>" and module and not value.__closure__:
            name = next((key for key, one in vars(module).items() if one is value), name)
            found = vars(module).get(name)
        if module is None or found is not value:
            raise TypeError("a lambda or a closure")
        if module.__name__.partition(".")[0] in OUR_PACKAGES and not file_of(module.__name__):
            self.shipped.add(f"the source of {label}")
            return str(name)
        if source := _source_of(module):
            self._add_file(f"the source of {label}", source)
        elif module.__name__ not in sys.builtin_module_names:
            raise TypeError(f"{name} is not defined in a file")
        if source and not _is_library(module):
            self._add_imports(module)
            self._add_state(value, is_script=module.__name__ == "__main__")
        return str(name)

    def _add_imports(self, module: ModuleType) -> None:
        """Digest the user's own modules that this one uses, at any depth."""
        for value in list(vars(module).values()):
            is_definition = inspect.isroutine(value) or inspect.isclass(value)
            if is_definition:
                used = sys.modules.get(getattr(value, "__module__", None) or "")
            else:
                used = value
            if inspect.ismodule(used) and used is not module and not _is_library(used):
                source = _source_of(used)
                if source and id(used) not in self._visited:
                    self._visited.add(id(used))
                    self._add_file(MODULE + used.__name__, source)
                    self._add_imports(used)

    def _add_state(self, definition: Any, is_script: bool) -> None:
        """Digest a definition's code, and the defaults, globals and weights that it reads."""
        if id(definition) in self._visited:
            return
        self._visited.add(id(definition))
        if inspect.isclass(definition):
            for name, member in vars(definition).items():
                if isinstance(member := getattr(member, "__func__", member), FunctionType):
                    self._add_state(member, is_script)
                elif not name.startswith("_") and _is_data(member):
                    self._add(f"{definition.__qualname__}.{name}", member)
            return
        function = inspect.unwrap(definition)
        if not isinstance(function, FunctionType):
            return
        owner, codes = function.__qualname__, list(_codes_in(function.__code__))
        constants = [one for code in codes for one in code.co_consts if type(one) is not CodeType]
        listed = [sorted(map(repr, one)) if type(one) is frozenset else one for one in constants]
        self.digests[f"{CODE}{owner} on {sys.implementation.cache_tag}"] = digests.text_digest(
            repr([listed, [c.co_code for c in codes]])
        )
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        for text in (*constants, *defaults):
            if isinstance(text, str | os.PathLike) and str(text).endswith(digests.WEIGHT_SUFFIXES):
                self._add_path(f"{owner}'s {text}", os.fsdecode(text))
        for name in _globals_read(codes) & function.__globals__.keys():
            self._add_global(name, function.__globals__[name], function.__module__, is_script)

    def _add_global(self, name: str, value: Unchecked, home: str, is_script: bool) -> None:
        """Digest a global that the policy reads.

        In a module, lists and objects are skipped: they are usually logs. In a script all count,
        since they often come from the command line.
        """
        label = f"the global {name}"
        if inspect.isroutine(value) or inspect.isclass(value):
            if getattr(value, "__module__", None) == home:
                self._add_state(value, is_script)
        elif inspect.ismodule(value) or isinstance(value, logging.Logger):
            return
        elif isinstance(value, str | os.PathLike) and not is_script:
            self.digests[label] = digests.text_digest(os.fsdecode(value))
            if str(value).endswith(digests.WEIGHT_SUFFIXES):
                self._add_path(label, os.fsdecode(value))
        elif is_script or _is_data(value):
            self._add(label, value)
        elif callable(getattr(type(value), "state_dict", None)):
            self._add(label, value.state_dict())


def _hint_at(secrets: list[str]) -> str:
    """Digest secrets in four digits: enough to notice a change, and too few to guess them by."""
    return digests.text_digest(repr(secrets))[:4]


def _digest_of_own_code(modules: list[str]) -> str:
    """Digest the packages of these modules that are not installed, and so have no true version."""
    found = []
    for name in sorted({one.partition(".")[0] for one in modules} - set(OUR_PACKAGES)):
        module = sys.modules.get(name)
        source = module and _source_of(module)
        if source and not str(source).startswith(_LIBRARIES):
            if source.stem == "__init__":
                files = sorted(source.parent.rglob("*.py"))
            else:
                files = [source]
            found += [digests.file_digest(file) for file in files if file.is_file()]
    return digests.text_digest(repr(found))


def _digest_of_imports(modules: list[str]) -> str:
    """Digest the user's files that define these modules, and all of theirs that they import."""

    def own_files(names: Iterable[str]) -> list[str]:
        loaded = (one for one in map(sys.modules.get, names) if inspect.ismodule(one))
        return [one.__file__ or "" for one in loaded if not _is_library(one)]

    # A script is left out: it holds more than the env, and is edited from run to run.
    files = own_files(name for name in modules if name != "__main__")
    others = own_files([name for name in sys.modules if "." not in name]) if files else []
    return digests.text_digest(repr(code_digests(files, others, OUR_PACKAGES)))


def _sources_of(settings: Settings) -> Mapping[str, Any]:
    """Ask the env's plugin what it loads because of the options."""
    if not (info := plugin_info(settings.env_id)):
        return {}
    env_id, options = info.id, dict(settings.options)
    hooks = REGISTRY.owner("env", env_id).hooks
    return REGISTRY.call(hooks, "describe_sources", env_id=env_id, options=options) or {}


def _is_data(value: Unchecked) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(one, str) or _is_data(one) for one in value)
    return isinstance(value, _PLAIN) or hasattr(type(value), "__array__")


def _source_of(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return Path(file) if file and Path(file).is_file() else None


def _is_library(module: ModuleType) -> bool:
    """Return whether a module is installed code, which the summary lists by version."""
    is_ours = module.__name__.startswith("envcore") and not file_of(module.__name__)
    return is_ours or (vars(module).get("__file__") or _LIBRARIES[0]).startswith(_LIBRARIES)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _globals_read(codes: list[CodeType]) -> set[str]:
    """Name the globals that some code reads and never assigns."""
    steps = [step for code in codes for step in dis.get_instructions(code)]
    read, assigned = (
        {step.argval for step in steps if step.opname in kinds}
        for kinds in (("LOAD_GLOBAL", "LOAD_NAME"), ("STORE_GLOBAL",))
    )
    return {name for name in read - assigned if not name.startswith("__")}
