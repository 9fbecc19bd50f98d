"""Clean images with their cluttered twins, and fair ways to split them."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from clearecho.stream.errors import UserError
from clearecho.stream.files import read_npz
from clearecho.stream.messages import Aperture, Floats, Image, SignatureAxes

MAX_BYTES = 8 << 30
MAX_PIXELS = 256 * 256
MIN_PAIRS = 10
BLOCKS = 60  # the stretches of neighbouring pairs that a split deals out whole
BATCH_VALUES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class Pairs:
    """`clean` and `noisy` are (n, height, width) in 0..1. The rest describes the noisy ones."""

    clean: Floats
    noisy: Floats
    sequence: NDArray[np.int64] | None = None  # neighbours with one number follow each other
    # Known together or not at all, as an `Image` gives them:
    range_m: Floats | None = None
    scale: NDArray[np.float64] | None = None
    time_s: NDArray[np.float64] | None = None
    aperture: Aperture | None = None
    signature: SignatureAxes | None = None  # if they are not frontal images

    @classmethod
    def of_frames(cls, clean: Sequence[Any], noisy: Sequence[Image]) -> "Pairs":
        """One sequence, from clean images and the imager's cluttered frames."""
        return cls(
            clean=np.array(clean, np.float32),
            noisy=np.array([frame.image for frame in noisy]),
            sequence=np.zeros(len(noisy), np.int64),
            range_m=np.array([frame.peak_range_m for frame in noisy]),
            scale=np.array([frame.scale for frame in noisy]),
            time_s=np.array([frame.header.time_s for frame in noisy]),
            aperture=noisy[0].aperture,
        )

    @classmethod
    def joined(cls, parts: Iterable["Pairs"], at_most: int | None = None) -> "Pairs":
        """The parts in turn, each with its sequences kept apart from the others'.

        Told `at_most` how many pairs there will be, it holds only one part at a time.
        """
        if at_most is None:
            parts = list(parts)
            at_most = sum(map(len, parts))
        parts = iter(parts)
        first, count = next(parts), 0
        arrays = {
            name: np.empty((at_most, *values.shape[1:]), values.dtype)
            for name, values in first._arrays.items()
        }
        for part in chain([first], parts):
            fields = part._arrays | {"sequence": count + np.arange(len(part)) - part.counts}
            for name, whole in arrays.items():
                whole[count : count + len(part)] = fields[name]
            count += len(part)
        filled: dict[str, Any] = {name: whole[:count] for name, whole in arrays.items()}
        return replace(first, **filled)

    def __len__(self) -> int:
        return len(self.clean)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Pairs":
        return replace(self, **{name: values[rows] for name, values in self._arrays.items()})

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: field for name, field in vars(self).items() if isinstance(field, np.ndarray)}

    @property
    def shape(self) -> tuple[int, int]:
        return self.clean.shape[1], self.clean.shape[2]

    @property
    def rows(self) -> tuple[Floats, Floats]:
        """The noisy and the clean images, each (n, pixels)."""
        return self.noisy.reshape(len(self), -1), self.clean.reshape(len(self), -1)

    @property
    def counts(self) -> NDArray[np.int64]:
        """For each pair, how many of its sequence came just before it."""
        index = np.arange(len(self))
        if self.sequence is None:
            return np.zeros_like(index)
        starts = np.diff(self.sequence, prepend=self.sequence[0]) != 0
        return index - np.maximum.accumulate(index * starts)

    def with_images(self, change: Callable[[Floats], NDArray[Any]]) -> "Pairs":
        """The pairs with every array of images changed alike."""
        range_m = None if self.range_m is None else change(self.range_m)
        return replace(self, clean=change(self.clean), noisy=change(self.noisy), range_m=range_m)

    def split(self, share: float, seed: int) -> tuple["Pairs", "Pairs"]:
        """Most of the pairs, and about `share` of them that are strangers to those.

        Neighbouring frames are near copies, and one clean image may be cluttered many times.
        So whole stretches are held out, and every copy of a clean image goes with its first.
        """
        if len(self) < 3:
            raise UserError("There are too few pairs to train and test on. Give at least 10.")
        prints = np.array([zlib.crc32(image.data) for image in self.clean])
        _, first, which = np.unique(prints, return_index=True, return_inverse=True)
        # Black frames are alike without being copies, so they go with the frame before them.
        lit = np.maximum.accumulate(np.arange(len(self)) * self.clean.any(axis=(1, 2)))
        origin = first[which[lit]]
        if len(np.unique(origin)) < MIN_PAIRS:
            origin = np.arange(len(self))
        sequence_starts = origin - self.counts[origin]
        if len(np.unique(sequence_starts)) >= MIN_PAIRS:
            origin = sequence_starts
        originals, place = np.unique(origin, return_inverse=True)
        blocks = min(BLOCKS, len(originals))
        chosen = np.random.default_rng(seed).permutation(blocks)[: max(1, round(share * blocks))]
        held = np.isin(place * blocks // len(originals), chosen)
        pairs = self
        if self.sequence is not None:  # a sequence that is cut goes on under a new number
            cuts = (self.counts == 0) | np.diff(held, prepend=held[0])
            pairs = replace(self, sequence=np.cumsum(cuts))
        return pairs[~held], pairs[held]


def batches(rows: NDArray[Any]) -> Iterator[slice]:
    """Slices of `rows` that are small enough to copy, yet large enough for BLAS."""
    step = max(1, BATCH_VALUES // rows[0].size)
    return (slice(first, first + step) for first in range(0, len(rows), step))


def is_pairs_file(path: Path) -> bool:
    """Whether it is meant as one, rather than as a recording."""
    return path.is_file() and (path.suffix.lower() in (".npz", ".npy") or zipfile.is_zipfile(path))


def read_pairs(path: Path, *, like: Pairs | None = None) -> Pairs:
    """Read a pairs .npz: `clean` and `noisy`, and perhaps `sequence` and `signature`.

    Its images must have the size of those in `like`.
    """
    clean, noisy = _read_images(path, "clean"), _read_images(path, "noisy")
    if clean.shape != noisy.shape:
        raise UserError(
            f"In {path}, `clean` is {clean.shape} but `noisy` is {noisy.shape}. "
            "Give each noisy image one clean image of its size."
        )
    if like and like.shape != clean.shape[1:]:
        raise UserError(
            f"The images in {path} are {clean.shape[1:]}, but the others are {like.shape}. "
            "Give pairs of one size."
        )
    sequence = read_npz(path, limit_bytes=MAX_BYTES, only="sequence").get("sequence")
    if sequence is not None:
        if sequence.shape != (len(clean),):
            raise UserError(
                f"In {path}, `sequence` is {sequence.shape}, not ({len(clean)},). "
                "Give each pair the number of its sequence, or leave it out."
            )
        sequence = np.cumsum(np.append(False, sequence[1:] != sequence[:-1]))
    return Pairs(clean=clean, noisy=noisy, sequence=sequence, signature=_read_axes(path))


def write_pairs(file: IO[bytes], pairs: Pairs) -> None:
    """Independent pairs, as `read_pairs` takes them."""
    arrays: dict[str, Any] = {"clean": pairs.clean, "noisy": pairs.noisy}
    if pairs.signature:
        arrays["signature"] = msgspec.json.encode(pairs.signature).decode()
    np.savez(file, **arrays)


def _read_axes(path: Path) -> SignatureAxes | None:
    text = read_npz(path, limit_bytes=MAX_BYTES, only="signature").get("signature")
    try:
        return None if text is None else msgspec.json.decode(str(text), type=SignatureAxes)
    except msgspec.DecodeError as error:
        raise UserError(f"In {path}, `signature` is wrong: {error}. Leave it out.") from error


def _read_images(path: Path, name: str) -> Floats:
    images = read_npz(path, limit_bytes=MAX_BYTES, only=name).get(name)
    if images is None or images.ndim != 3 or images.dtype.kind not in "fiub" or not images.size:
        found = "missing" if images is None else f"{images.dtype} {images.shape}"
        raise UserError(
            f"In {path}, `{name}` is {found}. A pairs file needs `clean` and `noisy`, "
            "each real numbers of shape (n, height, width)."
        )
    if images[0].size > MAX_PIXELS:
        raise UserError(
            f"The images in {path} have {images[0].size:,} pixels, and the limit is "
            f"{MAX_PIXELS:,}. Crop or shrink them."
        )
    if not (images.min() >= -1e-3 and images.max() <= 1 + 1e-3):
        raise UserError(
            f"In {path}, `{name}` spans {images.min():g} to {images.max():g}, but images must lie "
            "in 0..1. Divide each by its peak, and drop any that is not finite."
        )
    return np.ascontiguousarray(images, np.float32)
