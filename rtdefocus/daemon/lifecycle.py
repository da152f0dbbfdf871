"""The one place that starts and stops things."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import zmq

from rtdefocus.core.errors import InputError
from rtdefocus.daemon.config import Config
from rtdefocus.daemon.systemd import notify
from rtdefocus.wire import endpoints
from rtdefocus.wire.binding import bind
from rtdefocus.wire.control import Control
from rtdefocus.wire.publisher import Publisher

if TYPE_CHECKING:
    from rtdefocus.daemon.pipeline import Pipeline

log = logging.getLogger(__name__)

STOP_S = 1.0  # for devices to be put back as they were


def check(config: Config) -> None:
    """Reads every file that the configuration names, and opens no device or socket."""
    config.curve()
    _make_pipelines(config)


def run(config: Config, stopping: Callable[[], bool], frames: int | None = None) -> None:
    """Serves until `stopping()`, or until every camera and rig has done `frames` frames."""
    with ExitStack() as stack:
        # Sockets come before the slow imports, so that a second daemon is refused at once.
        publisher, control, addresses = _listen(config, stack)

        from rtdefocus.daemon.compiling import Compiling
        from rtdefocus.daemon.supervisor import Supervisor

        compiling = stack.enter_context(Compiling())
        pipelines = _make_pipelines(config)
        stack.callback(_stop, pipelines)
        supervisor = Supervisor(pipelines, publisher, control, compiling, frames, addresses)
        while not stopping() and not all(pipeline.is_done for pipeline in pipelines):
            supervisor.turn()
        supervisor.sum_up()


def _listen(config: Config, stack: ExitStack) -> tuple[Publisher, Control, str]:
    curve = config.curve()
    defaults = endpoints.Endpoints.inside(endpoints.own_directory())
    publish = config.endpoints("publish") or (defaults.publish,)
    command = config.endpoints("control") or (defaults.control,)
    if set(defaults) & {*publish, *command}:
        endpoints.make_own_directory()
    context = zmq.Context()
    stack.callback(context.term)
    if curve:
        curve.enforce(context, stack)
    publisher, control = Publisher(context, [*config.cameras, *config.rigs]), Control(context)
    stack.callback(publisher.close)
    stack.callback(control.close)
    publishing = ", ".join(bind(publisher.socket, publish, curve, stack))
    taking = ", ".join(bind(control.socket, command, curve, stack))
    return publisher, control, f"publishing on {publishing} and taking commands on {taking}"


def _make_pipelines(config: Config) -> "list[Pipeline]":
    """A daemon with no rig does not load the depth code, nor one with no camera the defocus code."""
    pipelines: list[Pipeline] = []
    try:
        for name, camera in config.cameras.items():
            from rtdefocus.daemon.camera import CameraPipeline

            pipelines.append(CameraPipeline(name, camera))
        for name, rig in config.rigs.items():
            from rtdefocus.daemon.rig import RigPipeline

            pipelines.append(RigPipeline(name, rig))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return pipelines


def _stop(pipelines: "list[Pipeline]") -> None:
    notify("STOPPING=1")
    deadline = time.monotonic() + STOP_S
    for pipeline in pipelines:
        pipeline.stop()
    for thread in [*(one.feed for one in pipelines), *(one.worker for one in pipelines)]:
        if thread.is_alive():
            thread.join(max(deadline - time.monotonic(), 0))
