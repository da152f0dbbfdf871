"""What we raise. A message names the thing, the cause and the cure, in one line."""


class RtdefocusError(Exception):
    """A fault that the user can mend. The command line prints it with no traceback."""


class InputError(RtdefocusError, ValueError):
    """A file, an array or a setting is wrong."""


class DeviceError(RtdefocusError):
    """A camera or a lens is absent, busy or broken."""


class DamagedFrameError(DeviceError):
    """One frame was short or corrupt. The camera goes on."""
