"""The trainer's side of CaRL's protocol for CARLA, and a stand-in simulator to develop against."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_carla.config import CarlaConfig as CarlaConfig
    from envcore_carla.env import CarlaEnv as CarlaEnv
    from envcore_carla.errors import AddressError as AddressError
    from envcore_carla.errors import EarlyResetError as EarlyResetError
    from envcore_carla.errors import ProtocolError as ProtocolError
    from envcore_carla.errors import SimulatorTimeoutError as SimulatorTimeoutError
    from envcore_carla.standin.driver import follow_route as follow_route
    from envcore_carla.standin.driver import route_follower as route_follower
    from envcore_carla.vector import CarlaVectorEnv as CarlaVectorEnv

_MODULES = {
    "AddressError": "errors",
    "CarlaConfig": "config",
    "CarlaEnv": "env",
    "CarlaVectorEnv": "vector",
    "EarlyResetError": "errors",
    "ProtocolError": "errors",
    "SimulatorTimeoutError": "errors",
    "follow_route": "standin.driver",
    "route_follower": "standin.driver",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
