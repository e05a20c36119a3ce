"""`python -m envcore_carla`."""

from envcore_carla.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
