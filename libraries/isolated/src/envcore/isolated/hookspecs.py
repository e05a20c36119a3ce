"""The hook that `envcore prepare` calls."""

from envcore.hookspecs import hookspec

__all__ = ["download"]


@hookspec(firstresult=True)
def download(env_id: str) -> None:
    """Optional: fetch the files that an env needs, such as meshes. Only `envcore prepare` asks."""
