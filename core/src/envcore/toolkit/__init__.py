"""For plugins and libraries: files, a window, progress, commands and diagnosis.

Import a module by name, such as `envcore.toolkit.atomic`; this package loads none by itself.
Libraries add modules to it. Each module's `__all__` lists what may be used.
"""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
