"""Tasks as users write them, for the tests of `playground/Custom-v0`."""

import jax
import jax.numpy as jnp
import mujoco
from ml_collections import config_dict
from mujoco import mjx
from mujoco.mjx import forward, make_data, step
from mujoco_playground import MjxEnv, State
from mujoco_playground._src import mjx_env
from mujoco_playground._src.dm_control_suite import cartpole

XML = """
<mujoco>
  <option gravity="0 0 -9.81"/>
  <worldbody>
    <light pos="0 0 3"/>
    <geom name="floor" type="plane" size="3 3 0.5" friction="0.5"/>
    <body name="post" pos="0 2 0"><geom size="0.1" contype="0" conaffinity="0"/></body>
    <body name="puck" pos="0 0 0.099">
      <joint name="x" type="slide" axis="1 0 0" damping="0.5"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="0.01 0.01 0.01"/>
      <geom name="puck" size="0.1" friction="0.3"/>
    </body>
  </worldbody>
  <actuator><general name="push" joint="x" gainprm="20"/></actuator>
</mujoco>"""


def default_config():
    weights = config_dict.create(speed=1.0)
    return config_dict.create(
        ctrl_dt=0.01, sim_dt=0.005, episode_length=1200, impl="warp", weights=weights
    )


class Puck(MjxEnv):
    xml, xml_path, action_size = XML, "", 1
    mj_model = property(lambda self: self._model)
    mjx_model = property(lambda self: self._device_model)

    def __init__(self, config=default_config(), config_overrides=None):  # noqa: B008 (as upstream)
        super().__init__(config, config_overrides)
        self._model = mujoco.MjModel.from_xml_string(self.xml)
        self._model.opt.timestep = self.sim_dt
        self._device_model = mjx.put_model(self._model, impl=self._config.impl)
        self._weights, self._mass = config.weights, float(self._model.body_subtreemass[0])

    def start(self, qvel):
        data = mjx_env.make_data(self.mj_model, qvel=qvel, impl=self._config.impl)
        return mjx.forward(self.mjx_model, data)

    def advance(self, data, action):
        return mjx_env.step(self.mjx_model, data, action, self.n_substeps)

    def observe(self, data):
        return jnp.concatenate([data.qpos, data.qvel, data.xpos[2]])

    def reset(self, rng):
        data = self.start(jax.random.uniform(rng, (2,)) * jnp.array([1, 0]))
        return State(data, self.observe(data), *jnp.zeros(2), {}, {})

    def step(self, state, action):
        data = self.advance(state.data, action)
        reward = self._weights.speed * self._mass * data.qvel[0]
        return state.replace(data=data, obs=self.observe(data), reward=reward)


def puck_without_arguments():
    return Puck()


class CallsByName(Puck):
    def start(self, qvel):
        return forward(self.mjx_model, make_data(self.mj_model).replace(qvel=qvel))

    def advance(self, data, action):
        return step(self.mjx_model, step(self.mjx_model, data.tree_replace({"ctrl": action})))


@jax.jit
def two_steps(model, data):
    return jax.lax.fori_loop(0, 2, lambda _, data: mjx.step(model, data), data)


class JitsItsPhysics(Puck):
    def advance(self, data, action):
        return two_steps(self.mjx_model, data.replace(ctrl=action))


class KeepsItsData(Puck):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self._first = mjx.make_data(self.mj_model).replace(qfrc_applied=jnp.array([9.0, 0]))

    def start(self, qvel):
        return self._first.replace(qvel=qvel)


class EditsOnlyMjx(Puck):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        model = self._device_model
        changes = {"body_mass": model.body_mass * 3, "opt.gravity": jnp.array([2.0, 0, -5])}
        self._device_model = model.tree_replace(changes)


class EditsAsItRuns(Puck):
    def advance(self, data, action):
        model = self.mjx_model
        changes = {
            "body_mass": model.body_mass * (2 + action[0]),
            "geom_size": model.geom_size * 1.5,
            "opt.disableflags": model.opt.disableflags | mjx.DisableBit.DAMPER,
        }
        return mjx_env.step(model.tree_replace(changes), data, action, self.n_substeps)


class Lazy(cartpole.Balance):
    def __init__(self, config=cartpole.default_config(), config_overrides=None):  # noqa: B008
        super().__init__(False, False, config, config_overrides)

    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(reward=state.reward - 0.5 * jnp.square(action).sum())


def heavier(model, keys):
    masses = jax.vmap(lambda key: model.body_mass * jax.random.uniform(key, (), float, 1, 5))(keys)
    axes = jax.tree.map(lambda _: None, model).tree_replace({"body_mass": 0})
    changes = {"body_mass": masses, "opt.gravity": jnp.array([0, 0, -1.0])}
    return model.tree_replace(changes), axes
