"""`impl="mujoco"`: upstream's tasks in JAX, with their physics on MuJoCo's C engine."""
