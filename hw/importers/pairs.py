"""Antenna pairs, as people write them."""

import re
from collections.abc import Sequence
from itertools import permutations

from clearecho.stream.arrays import WALABOT, WALABOT_ANTENNAS_M, Pair
from clearecho.stream.errors import UserError

NAMED_SETS = {"sensor": sorted(WALABOT.pairs), "narrow": list(permutations((1, 4, 17, 18), 2))}
_TITLES = (
    r".*?tx\D*(?P<tx>\d+).*rx\D*(?P<rx>\d+).*",
    r".*?rx\D*(?P<rx>\d+).*tx\D*(?P<tx>\d+).*",
    r"(?:pair|signal|ant|p|s)?[\W_]*(?P<tx>\d+)[-–_,:>→/ ]+(?P<rx>\d+)\W*",
)


def checked_pairs(numbers: Sequence[float], where: object) -> tuple[Pair, ...]:
    """Pairs from the antenna numbers tx, rx, tx, rx, and so on."""
    antennas = range(1, len(WALABOT_ANTENNAS_M) + 1)
    if not numbers or len(numbers) % 2 or not all(number in antennas for number in numbers):
        raise UserError(
            f"{where}: each pair needs a tx and an rx antenna number, from 1 to {len(antennas)}. "
            "Give them like this: --pairs 1-2,1-3."
        )
    pairs = tuple((int(tx), int(rx)) for tx, rx in zip(numbers[::2], numbers[1::2], strict=True))
    if twice := [pair for pair in set(pairs) if pairs.count(pair) > 1]:
        raise UserError(f"{where} names the pair {min(twice)} twice. Give each once, in --pairs.")
    return pairs


def pairs_from_option(text: str) -> tuple[Pair, ...]:
    if text in NAMED_SETS:
        return tuple(NAMED_SETS[text])
    return checked_pairs([int(digits) for digits in re.findall(r"\d{1,9}", text)], "--pairs")


def pairs_from_titles(titles: Sequence[str], where: object) -> tuple[Pair, ...] | None:
    """The pairs, if every title names one: as `tx1_rx2`, `1-2` or the like."""
    numbers = []
    for title in titles:
        matches = (re.fullmatch(pattern, title[:80].lower()) for pattern in _TITLES)
        if not (match := next(filter(None, matches), None)):
            return None
        numbers += [int(match["tx"]), int(match["rx"])]
    return checked_pairs(numbers, where) if numbers else None
