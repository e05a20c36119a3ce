"""Scores a policy on an env: `envcore.evaluate`."""

import inspect
from collections.abc import Sequence

from envcore.evaluation.job import Evaluation, Job
from envcore.evaluation.running.loading import Policy
from envcore.options import reject_unknown
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.hosting import Wrappers

DEFAULT_EPISODES = 32  # with fewer, an interval misses falls that are rare


def evaluate(
    env_id: str,
    policy: Policy = "random",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    num_envs: int | None = None,
    options: OptionMap | None = None,
    reset_options: OptionMap | None = None,
    policy_options: OptionMap | None = None,
    wrappers: Wrappers = (),
    obs_steps: int = 1,
    action_steps: int = 1,
    latency_steps: int = 0,
    action_delay: int = 0,
    max_steps: int | None = None,
    record: Sequence[str] = (),
    success: str | None = None,
    unseeded: bool = False,
    video: PathLike | None = None,
    out: PathLike | None = None,
    resume_unchecked: bool = False,
    videos: int = 0,
    trajectories: bool = False,
    trajectory_pictures: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    ray_timeout: float = 3600,
    progress: bool = False,
) -> Evaluation:
    """Score a policy on the episodes with seeds `seed` to `seed + episodes - 1`.

    The global generators of `random`, NumPy and torch are seeded from `seed`, and get their states
    back afterwards. Where info has `original_reward`, that is the reward.

    Args:
        env_id: Any id that Gymnasium knows.
        policy: `"random"`, `"module:name"`, `"file.py:name"`, or the factory itself. It is
            given the vector env, and returns a function from batched observations to batched
            actions. Or a checkpoint or a server's address, which a plugin loads.
        episodes: How many to score.
        seed: The seed of the first episode.
        num_envs: How many episodes run at once; by default up to 16.
        options: For the env.
        reset_options: For every episode's `reset`.
        policy_options: For the factory.
        wrappers: As for `make_vec`; a name may also be `"file.py:Name"`.
        obs_steps: How many observations the policy sees at once, up to 1,000.
        action_steps: How many actions are taken from each chunk, up to 1,000.
        latency_steps: How many of the newest observations are hidden, and of each chunk's
            first actions dropped, up to 1,000.
        action_delay: How many steps late each action is applied, up to 1,000. Until then, the
            episode's first action is held.
        max_steps: Ends an episode after this many steps, if nothing else has.
        record: Keys of info. Each adds the columns `final_KEY`, `max_KEY`, `mean_KEY` and
            `sum_KEY`.
        success: `"any"` counts success at any step, and `"last"` the last value that was given.
            By default another package's `is_success` is read at the last step, and all else at any.
        unseeded: Score an env that ignores its seed. Episodes then run one at a time.
        video: A `.gif` or `.mp4` file for the first episode.
        out: A folder for the results. If it holds this run already, the run is resumed.
        resume_unchecked: Resume even if the policy or the env may have changed. Outputs say so.
        videos: Save videos of so many first and worst episodes in `out`; up to 1,000.
        trajectories: Store each episode's steps in `out`, for `load_trajectory`.
        trajectory_pictures: The same, with image observations too.
        ray: `"local"`, or the address of a cluster.
        workers: How many Ray tasks run at once.
        ray_timeout: Seconds to wait for any one task of Ray's to end.
        progress: Whether to draw a bar on standard error.

    Raises:
        OptionError: An argument is unusable, the env cannot be made, or it ignores its seed.
        PolicyError: The policy cannot be loaded, raises, or returns what the env refuses.
        DataError: `out` holds another run or a damaged one, or the env gives no finite score.
        SimulatorError: The simulator fails at every attempt at a seed.
        OutputError: A file cannot be written.
    """
    return Job.of(locals()).run()


def job_for(env_id: str, arguments: OptionMap) -> Job:
    """Check some arguments of `evaluate`. The others get its defaults."""
    defaults = {name: one.default for name, one in inspect.signature(evaluate).parameters.items()}
    reject_unknown(arguments, list(defaults)[1:], "a run")
    return Job.of({**defaults, **arguments, "env_id": env_id})
