"""The hooks that evaluation calls. A plugin that has them also loads without this library."""

from envcore import Change
from envcore.hookspecs import hookspec
from envcore.toolkit.aliases import OptionDict, OptionMap, PolicyFactory

__all__ = ["describe_change", "describe_sources", "load_policy", "plan_seed_trial"]


@hookspec(firstresult=True)
def load_policy(source: str) -> PolicyFactory | None:
    """Optional: a policy's factory, if the plugin knows this kind of file or address.

    Every plugin is asked, so recognise a source before you import or open anything. A run calls the
    factory once for each of its batches. It also uses these attributes, where the factory has them:

    - `close()` is called once, as the run ends.
    - `source` names exactly what was chosen, such as a folder's latest checkpoint.
    - `files` lists the files and folders that a run checksums. By default that is the source.
      With none, a run is resumed only under an equal policy option `version`.
    - `packages` names the distributions whose versions a run records.
    - `neutral_options` names the policy options that change no answer, such as a timeout. A run
      is resumed under other values of them.
    """


@hookspec(firstresult=True)
def describe_sources(env_id: str, options: OptionDict) -> OptionMap | None:
    """Optional: what an env loads because of these options, by a name such as "task".

    A run stores a checksum of each: a class or function by its source, a path by
    its files, and arrays by their values. It is resumed only while they are the same.
    """


@hookspec(firstresult=True)
def describe_change(
    name: str, options: OptionDict, env_id: str, env_options: OptionDict, since: str
) -> Change | None:
    """Optional: whether an env or wrapper, with these options, scores differently than it did.

    Asked before a run folder is resumed or compared that envcore's release `since` wrote. For an
    env, `name` and `options` equal `env_id` and `env_options`.
    """


@hookspec(firstresult=True)
def plan_seed_trial(env_id: str) -> OptionDict | None:
    """Optional: have a run check that an id's episodes follow from their seeds.

    A run always checks third-party envs, but trusts a plugin's vector env. The check gets the
    options that this returns.
    """
