"""LeRobot's checkpoints as policies for `envcore run`.

It is apart from `lerobot_env_envcore`, since importing that loads LeRobot.
"""
