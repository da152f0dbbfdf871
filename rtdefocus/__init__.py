"""Signed defocus, autofocus and camera-array depth in real time.

Names load on first use, so that a program which only needs `Client` never imports numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtdefocus.core.errors import RtdefocusError
    from rtdefocus.core.frames import Picture
    from rtdefocus.core.maps import DefocusMap, DepthMap, Reason
    from rtdefocus.defocus.estimator import DefocusEstimator
    from rtdefocus.defocus.profile import Profile
    from rtdefocus.depth.estimator import DepthEstimator
    from rtdefocus.depth.rig import Rig
    from rtdefocus.focus.autofocus import Autofocus
    from rtdefocus.wire.client import Client

__all__ = [
    "Autofocus",
    "Client",
    "DefocusEstimator",
    "DefocusMap",
    "DepthEstimator",
    "DepthMap",
    "Picture",
    "Profile",
    "Reason",
    "Rig",
    "RtdefocusError",
]

_HOMES = {
    "Autofocus": "focus.autofocus",
    "Client": "wire.client",
    "DefocusEstimator": "defocus.estimator",
    "DefocusMap": "core.maps",
    "DepthEstimator": "depth.estimator",
    "DepthMap": "core.maps",
    "Picture": "core.frames",
    "Profile": "defocus.profile",
    "Reason": "core.maps",
    "Rig": "depth.rig",
    "RtdefocusError": "core.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rtdefocus' has no attribute {name!r}")
    return getattr(import_module(f"rtdefocus.{_HOMES[name]}"), name)
