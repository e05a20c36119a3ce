"""gym-aloha's two tasks, in a worker process on the MuJoCo that LeRobot locks."""
