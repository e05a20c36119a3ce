"""The parent of the modules that users' `.py` files are imported as."""

# Importing it also installs the finder, which a spawned worker needs.
from envcore._host.user_files import each_file_once as each_file_once
from envcore._host.user_files import file_of as file_of
from envcore._host.user_files import import_file as import_file
from envcore._host.user_files import siblings_first as siblings_first

__path__: list[str] = []  # which lets Python import submodules of a plain module
