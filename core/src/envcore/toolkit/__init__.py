"""For plugins: files, video, a window, progress, commands, diagnosis and MuJoCo drawing.

Import a module by name, such as `envcore.toolkit.video`; this package loads none by itself. Each
module's `__all__` is under the compatibility promise, and docs/toolkit.md lists them.
"""
