"""The chief's share of training: everything that is shown or written."""

import contextlib
import logging
import math
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.config import TrainingConfig
from keras_deepnmt.storage.folder import write_weights
from keras_deepnmt.storage.spec import ModelSpec
from keras_deepnmt.training import checkpoints
from keras_deepnmt.training.meter import Meter
from keras_deepnmt.training.optimizer import Optimizer
from keras_deepnmt.training.schedule import Progress
from keras_deepnmt.training.summaries import Summaries
from keras_deepnmt.training.validation import Validator

log = logging.getLogger(__name__)


class Reporter(contextlib.AbstractContextManager["Reporter"]):
    """Shows progress, draws the curves, validates, and saves."""

    def __init__(
        self,
        folder: Path,
        spec: ModelSpec,
        config: TrainingConfig,
        optimizer: Optimizer,
        progress: Progress,
        validator: Validator | None,
    ) -> None:
        self._folder, self._config, self._optimizer = folder, config, optimizer
        self._progress, self._validator = progress, validator
        self._saved = progress.step
        self._loss: float | None = None
        checkpoints.set_aside_later(folder, progress.step)
        self._summaries = Summaries(folder, progress.step, (spec.config, config))
        self._bar = progress_bar("Training", initial=progress.step, bar_format="{desc}")

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._summaries.close()

    def show(self, loss: float, epochs: float, share: float) -> None:
        """Redraws the progress line. `share` is how much of the nearest limit is used."""
        progress = self._progress
        if math.isfinite(loss):
            self._loss = loss if self._loss is None else 0.9 * self._loss + 0.1 * loss
        parts = [f"step {progress.step:,}", f"epoch {epochs:.2f}", f"loss {self._loss or loss:.3f}"]
        if progress.update_seconds:
            parts.append(f"{progress.update_tokens / progress.update_seconds:,.0f} tokens/s")
        if share:
            left = tqdm.format_interval(progress.seconds * max(0, 1 - share) / share)
            parts.append(f"{min(share, 1):.0%} done, {left} left")
        self._bar.set_description_str(" | ".join(parts), refresh=False)
        self._bar.update(progress.step - self._bar.n)

    def curves(self, meter: Meter, groups: Sequence[str], rate: float) -> None:
        """Adds a point to the training curves."""
        scalars = meter.scalars(groups) if meter.updates else {}
        scalars |= {"train/learning_rate": rate, "train/skipped_updates": self._progress.skipped}
        self._summaries.scalars(self._progress.step, scalars)

    def validate(self, scheduled: bool) -> None:
        """Validates, and keeps the best weights. Patience counts only `scheduled` validations."""
        progress, weights = self._progress, self._optimizer.best_estimate()
        if not self._validator or any(
            v["step"] == progress.step for v in progress.validations[-1:]
        ):
            return
        metrics, samples = self._validator.run(weights)
        name = self._config.best_metric
        value = -metrics[name] if name == "cross_entropy" else metrics[name]
        finite = math.isfinite(metrics["cross_entropy"])
        improved = finite and (progress.best is None or value > progress.best)
        # Among equals, such as the BLEU of 0 of a run's first steps, the later weights are better.
        if improved or (finite and value == progress.best):
            write_weights(self._folder, weights, {"step": progress.step, "metrics": metrics})
            progress.best = value
        progress.stale = 0 if improved else progress.stale + scheduled
        progress.validations.append({"step": progress.step, "seconds": progress.seconds, **metrics})
        self._summaries.scalars(progress.step, {f"valid/{n}": v for n, v in metrics.items()})
        self._summaries.samples(progress.step, samples)
        log.info(
            "Step %d: validation BLEU %.2f, chrF %.2f,"
            " cross-entropy %.3f per token and %.2f per sentence%s",
            progress.step,
            metrics["bleu"],
            metrics["chrf"],
            metrics["cross_entropy"],
            metrics["cross_entropy_per_sentence"],
            " (best so far)." if improved else ".",
        )

    def save(self) -> None:
        """Writes a checkpoint, unless this step has one."""
        if self._progress.step != self._saved:
            checkpoints.save(
                self._folder, self._optimizer, self._progress, self._config.keep_checkpoints
            )
            self._saved = self._progress.step
