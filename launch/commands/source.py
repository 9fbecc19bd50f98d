"""Which source `clearecho run` takes. It is chosen once, before anything starts."""

from clearecho.launch.commands import options
from clearecho.nodes.settings import Sim, Walabot
from clearecho.stream.errors import UserError, log

SIM_ONLY = ("scene", "array", "seed", "speed")
WALABOT_ONLY = ("profile", "uid", "sdk", "library", "timeout_s", "calibration")


def choose_source(name: str | None, sim: Sim, walabot: Walabot, *, watched: bool) -> Sim | Walabot:
    """The named source, or else the Walabot. The simulator stands in only if someone watches."""
    if name == "sim":
        options.refuse(WALABOT_ONLY, "is for a Walabot. Leave it out, or --source sim.")
        return sim

    from clearecho.hw.walabot.errors import SensorError
    from clearecho.hw.walabot.sdk import find_module

    try:
        find_module(walabot.device)
        if name is None and watched:
            from clearecho.hw.walabot.sensor import Sensor

            Sensor(walabot.device).close()
    except SensorError as error:
        if name or not watched:
            raise UserError(f"{error} To simulate instead, give --source sim.") from error
        log.warning("%s\nSIMULATING instead: what you see is not your room.", error)
        return sim
    options.refuse(SIM_ONLY, "is for the simulator. Leave it out, or add --source sim.")
    return walabot
