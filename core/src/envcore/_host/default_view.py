"""The view that every env has."""

from envcore._host.arguments import reject_unknown
from envcore.errors import OptionError
from envcore.hookspecs import AnyEnv, hookimpl
from envcore.toolkit.aliases import OptionDict, Rendering


class _DefaultView:
    """The core's `render` hook, which answers the view "default" with `env.render()`."""

    @hookimpl
    def render(self, env: AnyEnv, options: OptionDict) -> Rendering:
        reject_unknown(options, (), "the default view")
        if env.render_mode is None:
            raise OptionError('This env does not draw: make it with render_mode="rgb_array".')
        return env.render()


DEFAULT_VIEW = _DefaultView()
