"""Reads a TOML launch file, and checks all of it before anything starts."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from clearecho.launch.graph import Graph, near_miss
from clearecho.nodes.settings import TYPES, Denoiser, NodeSettings, Receiver, Viewer, Walabot
from clearecho.stream.errors import UserError

MAX_BYTES, MAX_NODES = 1 << 20, 256
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def read_launch_file(source: str) -> tuple[dict[str, NodeSettings], str | None]:
    """The nodes by name, and the bus if the file names one. A shipped file goes by its name."""
    path = Path(source)
    if not path.is_file():
        if source not in SHIPPED:
            raise UserError(
                f"There is no launch file {source}. Give a .toml file, or a shipped one: "
                f"{', '.join(SHIPPED)}."
            )
        path = SHIPPED[source]
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError("it is over the limit of 1 MiB for a launch file.")
        document = tomllib.loads(path.read_text("utf-8-sig"))
        # Paths are relative to the file. A shipped one has no place of its own.
        nodes = _nodes(document, path.parent if path == Path(source) else Path())
        Graph(nodes)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return nodes, document.get("bus")


def _nodes(document: dict[str, Any], folder: Path) -> dict[str, NodeSettings]:
    _refuse_unknown(document, ["bus", "nodes"], "")
    tables = document.get("nodes")
    if not isinstance(tables, dict) or not 0 < len(tables) <= MAX_NODES:
        raise UserError(f"it needs from 1 to {MAX_NODES} tables such as [nodes.imager].")
    if not isinstance(document.get("bus", ""), str):
        raise UserError("`bus` must be a name in quotes.")
    return {name: _node(name, table, folder) for name, table in tables.items()}


def _node(name: str, table: Any, folder: Path) -> NodeSettings:
    key = f"nodes.{name}"
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,24}", name) or not isinstance(table, dict):
        raise UserError(f"[{key}] must be a table, named with 1–24 letters, digits, - or _.")
    table = dict(table)
    type_name = str(table.pop("type", name))
    if type_name not in TYPES:
        raise UserError(
            f"{key}.type: there is no `{type_name}`. {near_miss(type_name, list(TYPES))}"
        )
    kind = TYPES[type_name]
    if kind is Walabot:
        table.setdefault("wait_for_device", True)
    if kind is Denoiser and isinstance(model := table.get("model"), str):
        from clearecho.stream.denoising.loading import load_model

        table["model"] = str(folder / model) if (folder / model).is_file() else model
        try:
            load_model(table["model"])
        except UserError as error:
            raise UserError(f"{key}.model: {error}") from error
    if table.get("speed") == "max":
        table["speed"] = None
    _check_table(table, inspect.type_info(kind), key, folder)
    try:
        settings = msgspec.convert(table, kind, dec_hook=lambda _, text: _path(folder, text))
        address = settings.input if isinstance(settings, Receiver) else None
        address = settings.connect if isinstance(settings, Viewer) else address
        if address and ("@" in address or isinstance(settings, Viewer)):
            from clearecho.stream.bus.keys import Gateway

            Gateway.parse(address)
    except (msgspec.ValidationError, UserError) as error:
        problem, _, place = str(error).partition(" - at `$")
        raise UserError(f"{key}{place.rstrip('`')}: {problem.rstrip('.')}.") from error
    return settings


def _path(folder: Path, text: str) -> Path:
    return folder / Path(text).expanduser()


def _check_table(table: dict[str, Any], kind: Any, key: str, folder: Path) -> None:
    """What validation alone would not say: near misses, and files that are not there."""
    fields = {field.name: field.type for field in kind.fields}
    _refuse_unknown(table, list(fields), f"{key}.")
    for name, value in table.items():
        for option in getattr(fields[name], "types", [fields[name]]):
            if isinstance(option, inspect.StructType) and isinstance(value, dict):
                _check_table(value, option, f"{key}.{name}", folder)
            elif isinstance(option, inspect.LiteralType) and value not in option.values:
                choices = near_miss(str(value), list(map(str, option.values)))
                raise UserError(f"{key}.{name}: there is no `{value}`. {choices}")
            elif isinstance(option, inspect.CustomType):
                path = _path(folder, str(value))
                if name != "output" and not path.exists():
                    raise UserError(f"{key}.{name}: there is no {path}.")


def _refuse_unknown(table: dict[str, Any], known: list[str], prefix: str) -> None:
    for name in table:
        if name not in known:
            raise UserError(f"`{prefix}{name}` is not a setting. {near_miss(name, known)}")
