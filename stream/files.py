"""Reading users' array files and writing results, with nothing lost or overwritten."""

import os
import shutil
import tempfile
import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clearecho.stream.errors import UserError

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError, RuntimeError)


def check_output(path: Path, *, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that can't or mustn't be written."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise UserError(f"The folder {path.parent} does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"You may not write in {path.parent}. Choose another folder.")
    if not path.exists():
        return
    if not path.is_file():
        raise UserError(f"{path} is not a plain file. Choose another name.")
    places = (path, path.parent) if path.suffix == ".mcap" else (path,)  # a folder of segments
    if any(one and one.exists() and place.samefile(one) for one in inputs for place in places):
        raise UserError(f"{path} is also an input. Choose another name for the output.")
    if not force:
        raise UserError(f"{path} already exists. Choose another name, or add --force.")


@contextmanager
def new_file(path: Path, *, force: bool) -> Iterator[IO[bytes]]:
    """A file, private to its owner, that appears under its name only once it is whole."""
    check_output(path, force=force)
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".clearecho-")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
        check_output(path, force=force)  # it may have appeared meanwhile
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


@contextmanager
def reading_numpy(path: Path, suffix: str) -> Iterator[None]:
    """Around reads of a .npy or .npz file: turn the many signs of damage into one message."""
    try:
        yield
    except _DAMAGE as error:
        raise UserError(
            f"{path} is not a whole {suffix} file of plain arrays. If it was cut short, copy it "
            "again; if it holds Python objects, save it as numbers."
        ) from error


def read_npy(path: Path) -> NDArray[Any]:
    """The array in a .npy file, mapped rather than read."""
    with reading_numpy(path, ".npy"):
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    return array


def read_npz(path: Path, *, limit_bytes: int, only: str | None = None) -> dict[str, NDArray[Any]]:
    """Every array, or `only` one, in a .npz file that unpacks to at most `limit_bytes`."""
    too_large = UserError(f"{path} unpacks to more than the limit of {limit_bytes >> 20} MiB.")
    with reading_numpy(path, ".npz"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if sum(member.file_size for member in members) > limit_bytes:
            raise too_large
        try:
            return {
                member.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(member))
                for member in members
                if only is None or member.filename == f"{only}.npy"
            }
        except MemoryError:
            raise too_large from None


def write_npy_header(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Start a .npy file whose rows follow as plain bytes."""
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_npz_blocks(
    file: IO[bytes],
    fixed: Mapping[str, ArrayLike],
    blocks: Iterable[Mapping[str, NDArray[Any]]],
    scratch: Path,
) -> None:
    """Write a .npz of `fixed` arrays, and of `blocks` joined along their first axis.

    Every block has the same names. They wait in the folder `scratch`, not in memory.
    """
    with ExitStack() as stack:
        spools: dict[str, IO[bytes]] = {}
        block: Mapping[str, NDArray[Any]] = {}
        lengths: Counter[str] = Counter()
        for block in blocks:
            for name, values in block.items():
                if name not in spools:
                    spool = tempfile.TemporaryFile(dir=scratch, buffering=1 << 18)  # noqa: SIM115
                    spools[name] = stack.enter_context(spool)
                spools[name].write(values.tobytes())
                lengths[name] += len(values)
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        for name, constant in fixed.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, constant)
        for name, values in block.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy_header(member, (lengths[name], *values.shape[1:]), values.dtype)
                spools[name].seek(0)
                shutil.copyfileobj(spools[name], member, 1 << 20)
                spools[name].close()
