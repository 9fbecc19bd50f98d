"""The paper's trainer (its section II), for any depth: least squares in turn with ISTA.

With images as rows, noisy ones X̂, clean ones X and a proxy Z for each hidden layer, it lowers

    ‖X − Z_last W_last‖² + Σ_k ( μ ‖φ⁻¹(Z_k) − Z_{k−1} W_k‖² + λ ‖Z_k‖₁ ),      Z_{−1} = X̂

One layer with λ = 0 is the DAE (equation 5), one with λ > 0 the SparseDAE (6), and more are the
StackedSDAE (15, with the L1 terms of 20–22). The paper leaves out what makes it work: biases,
a ridge term, codes that stay where φ can be inverted, and a last fit to the true forward codes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from clearecho.lab.data.pairs import Pairs, batches
from clearecho.lab.training.ridge import Affine, Ridge, column_means, regress, tuned
from clearecho.stream.denoising.model import Activation, Layer
from clearecho.stream.messages import Floats
from clearecho.stream.progress import progress

COUPLING = 1.0  # μ
CODE_PENALTY = 1e-3  # the ridge term of every layer that takes codes
CODE_RMS = 0.5  # before φ, at the start
ISTA_STEPS = 5
TOLERANCE = 0.01  # stop once a round lowers the objective by less than this share


class Squash(NamedTuple):
    """φ and its inverse, and the bounds within which codes are kept."""

    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]
    low: float
    high: float
    slope: float = 1.0  # at 0


SQUASHES: dict[Activation, Squash] = {
    "linear": Squash(np.asarray, np.asarray, -np.inf, np.inf),
    "tanh": Squash(np.tanh, np.arctanh, -0.98, 0.98),
    "sigmoid": Squash(expit, logit, 0.01, 0.99, 0.25),
}


class Alternation:
    """The state of one training run: the proxies `codes`, and the weights `maps`."""

    def __init__(
        self,
        training: Pairs,
        validation: Pairs,
        *,
        hidden: Sequence[int],
        activation: Activation,
        sparsity: float,
        seed: int,
    ) -> None:
        self.noisy, self.clean = training.rows
        self.squash, self.sparsity = SQUASHES[activation], sparsity
        self._held = validation.rows
        self._ridge = Ridge(self.noisy)
        self.penalty = self._ridge.best_penalty(self.clean, *self._held)
        self.codes = self._first_codes(hidden, np.random.default_rng(seed))
        self.maps: list[Affine] = []

    def _first_codes(self, hidden: Sequence[int], rng: np.random.Generator) -> list[Floats]:
        """Start near reduced-rank regression. From random codes it takes far longer."""
        sample = slice(None, None, -(-len(self.clean) // 4096))
        estimate = self._ridge.fit(self.clean, self.penalty)
        source, codes = estimate(self.noisy[sample]), list[Floats]()
        # Mix the leading principal axes at random, so that every node has a like share.
        centre = column_means(source)
        axes = _leading_axes(source - centre, min(hidden), rng)
        for nodes in hidden:
            turn, _ = np.linalg.qr(rng.normal(size=(nodes, axes.shape[1])))
            mixing = (axes @ turn.T).astype(np.float32)
            mixing *= CODE_RMS / max(float(((source - centre) @ mixing).std()), 1e-6)
            to_code = Affine(estimate.weights @ mixing, (estimate.bias - centre) @ mixing)
            codes.append(self._bounded(self.squash.apply(to_code(self.noisy))))
        return codes

    def _bounded(self, codes: Floats) -> Floats:
        return np.clip(codes, self.squash.low, self.squash.high, out=codes)

    def target(self, layer: int, rows: slice = slice(None)) -> Floats:
        """What a layer's weights should give."""
        if layer == len(self.codes):
            return self.clean[rows]
        return self.squash.invert(self.codes[layer][rows])

    def weight(self, layer: int) -> float:
        """Of a layer's misfit. The paper measures it before φ for W but after φ for Z, and the
        two steps lower one objective only if φ's slope is allowed for.
        """
        return 1.0 if layer == len(self.codes) else COUPLING * self.squash.slope**2

    def fit_weights(self) -> None:
        """Equations 7–8 and 16–19."""
        self.maps = [self._ridge.fit(self.target(0), self.penalty)]
        for layer, codes in enumerate(self.codes, start=1):
            self.maps.append(regress(codes, self.target(layer), CODE_PENALTY))

    def fit_codes(self) -> None:
        """Equations 9 and 20–22: each Z explains the layer above, near what the one below gives."""
        for layer, (below, codes) in enumerate(
            zip([self.noisy, *self.codes], self.codes, strict=False)
        ):
            weights, bias = self.maps[layer + 1]
            above = self.weight(layer + 1)
            gram = above * (weights @ weights.T) + COUPLING * np.eye(len(weights), dtype=np.float32)
            step = 1 / float(np.linalg.eigvalsh(gram)[-1])
            carry = np.eye(len(gram), dtype=np.float32) - step * gram
            threshold = step * self.sparsity / 2
            for rows in batches(self.noisy):
                pull = above * (self.target(layer + 1, rows) - bias) @ weights.T
                pull += COUPLING * self.squash.apply(self.maps[layer](below[rows]))
                pull *= step
                z = codes[rows]
                for _ in range(ISTA_STEPS):
                    z = z @ carry
                    z += pull
                    z -= z.clip(-threshold, threshold)
                    self._bounded(z)
                codes[rows] = z

    def objective(self) -> float:
        """Per pair, with the ridge terms."""
        total = 0.0
        for layer, below in enumerate([self.noisy, *self.codes]):
            weight = self.weight(layer)
            for rows in batches(self.noisy):
                misfit = self.target(layer, rows) - self.maps[layer](below[rows])
                total += weight * float(np.vdot(misfit, misfit)) / len(below)
                total += bool(layer) * self.sparsity * float(np.abs(below[rows]).sum()) / len(below)
            weights = self.maps[layer].weights
            penalty = CODE_PENALTY if layer else self.penalty
            total += weight * penalty * float(np.vdot(weights, weights))
        return total

    def run(self, max_rounds: int) -> list[float]:
        """Alternate until the objective settles. Returns its value after each round."""
        history: list[float] = []
        for _ in progress(range(max_rounds), "Alternating"):
            self.fit_weights()
            self.fit_codes()
            history.append(self.objective())
            if len(history) > 1 and history[-1] > (1 - TOLERANCE) * history[-2]:
                break
        return history

    def layers(self) -> tuple[Layer, ...]:
        """The network. In use it has no proxies, so its last layer is fitted to the real codes."""
        held_noisy, held_clean = self._held
        last = tuned(self._encode(self.noisy), self.clean, self._encode(held_noisy), held_clean)
        return tuple(Layer.rounded(*affine) for affine in (*self.maps[:-1], last))

    def _encode(self, rows: Floats) -> Floats:
        for affine in self.maps[:-1]:
            rows = self.squash.apply(affine(rows))
        return rows


def _leading_axes(centred: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Orthonormal columns that span about the `count` leading principal axes."""
    axes = rng.standard_normal((centred.shape[1], min(count, *centred.shape)), np.float32)
    for _ in range(2):
        axes, _ = np.linalg.qr(centred.T @ (centred @ axes))
    return axes
