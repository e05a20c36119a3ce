"""Discovery, the registry and isolation. Nothing outside this distribution imports it."""
