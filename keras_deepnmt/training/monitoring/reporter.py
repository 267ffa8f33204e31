"""The chief's share of training: everything that is shown or written."""

import contextlib
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from keras_deepnmt.base.errors import InputError
from keras_deepnmt.base.progress import progress_bar
from keras_deepnmt.config import ModelConfig, TrainingConfig
from keras_deepnmt.config.training import BEST_METRICS
from keras_deepnmt.training.monitoring.meter import Meter, RecentSpeed
from keras_deepnmt.training.monitoring.summaries import Summaries
from keras_deepnmt.training.monitoring.validation import SET_NAMES, Validation, Validator
from keras_deepnmt.training.state import checkpoints
from keras_deepnmt.training.state.best import BestWeights, keep_latest
from keras_deepnmt.training.update.optimizer import Optimizer
from keras_deepnmt.training.update.schedule import Progress

log = logging.getLogger(__name__)


class Reporter(contextlib.AbstractContextManager["Reporter"]):
    """Shows progress, draws the curves, validates, and saves.

    Attributes:
        best: the best weights, if the run has a measure of them.
    """

    def __init__(
        self,
        folder: Path,
        config: TrainingConfig,
        optimizer: Optimizer,
        progress: Progress,
        validator: Validator | None,
    ) -> None:
        self._folder, self._config, self._optimizer = folder, config, optimizer
        self._progress, self._validator = progress, validator
        self._by_logs = config.best_metric not in BEST_METRICS
        self.best = BestWeights(folder, config.best_metric, validator, progress)
        self._saved = progress.step if checkpoints.exist(folder) else None
        self._loss: float | None = None
        self._speed = RecentSpeed()
        self._estimate_at = progress.seconds + 30
        self._measured: dict[int, Validation] = {}
        checkpoints.set_aside_later(folder, progress.step)
        self._summaries = Summaries(folder, progress.step)
        self._bar = progress_bar("Training", initial=progress.step, bar_format="{desc}")

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        self._summaries.close()

    def begin(self) -> None:
        """Finds the score that training has to beat, if it starts from trained weights."""
        if self._validator:
            log.info("Validation BLEU uses sacreBLEU's tokeniser %s.", self._validator.tokeniser)
        is_trained = self._progress.step or self._optimizer.model.metadata.origin.get("fine_tunes")
        if not (self._validator or self._by_logs):
            self._progress.stale = 0
        elif self.best.resume() and is_trained:
            self._validate(scheduled=False)

    def describe_options(self, architecture: ModelConfig) -> None:
        """Shows the options in TensorBoard's table of hyperparameters."""
        self._summaries.options([architecture, self._config])

    def show(self, loss: float, epochs: float, share: float) -> None:
        """Redraws the progress line. `share` is how much of the nearest limit is used."""
        progress = self._progress
        if math.isfinite(loss):
            self._loss = loss if self._loss is None else 0.9 * self._loss + 0.1 * loss
        parts = [f"step {progress.step:,}", f"epoch {epochs:.2f}", f"loss {self._loss or loss:.3f}"]
        self._speed.note(progress, share)
        if speed := self._speed.tokens_per_second():
            parts.append(f"{speed:,.0f} tokens/s")
        if (left := self._speed.seconds_left()) is not None:
            parts.append(f"{min(share, 1):.0%} done, {tqdm.format_interval(left)} left")
            if progress.seconds > self._estimate_at:
                self._estimate_at = math.inf
                minutes = math.ceil(left / 60)
                when = f"in about {minutes} minutes" if minutes > 1 else "within a minute"
                log.info("At this speed, the run ends %s.", when)
        self._bar.set_description_str(" | ".join(parts), refresh=False)
        self._bar.update(progress.step - self._bar.n)

    def curves(self, meter: Meter, groups: Sequence[str], rate: float, epochs: float) -> None:
        """Adds a point to the training curves."""
        scalars = meter.scalars(groups) if meter.updates else {}
        scalars |= {"train/learning_rate": rate, "train/skipped_updates": self._progress.skipped}
        scalars["train/epoch"] = epochs
        self._summaries.scalars(self._progress.step, scalars)

    def measure(self) -> Validation | None:
        """Returns how the weights of this step validate, and changes nothing in the run."""
        step = self._progress.step
        if self._validator and step not in self._measured:
            self._measured = {step: self._validator.run(self._optimizer.best_estimate())}
        return self._measured.get(step)

    def validate(self, scheduled: bool) -> None:
        """Validates, and keeps the best weights. Patience counts only `scheduled` validations."""
        if self._progress.step not in [each["step"] for each in self._progress.validations[-1:]]:
            self._validate(scheduled)

    def judge_logs(self, logs: Mapping[str, float]) -> None:
        """Keeps the best weights by an epoch's logs, if `--best_metric` names one of those."""
        if not self._by_logs:
            return
        if (name := self._config.best_metric) not in logs:
            self.save()
            raise InputError(f"--best_metric={name} is not in the epoch's logs: {', '.join(logs)}.")
        found = self.measure()
        self._summaries.scalars(self._progress.step, {f"valid/{name}": logs[name]})
        metrics = (found.metrics if found else {}) | {name: float(logs[name])}
        if self.best.judge(metrics, scheduled=True):
            self._keep(metrics)

    def save(self) -> None:
        """Writes a checkpoint, unless this step has one."""
        if self._progress.step != self._saved:
            checkpoints.save(
                self._folder, self._optimizer, self._progress, self._config.keep_checkpoints
            )
            self._saved = self._progress.step
            if not (self._validator or self._by_logs):
                keep_latest(self._folder, self._optimizer.best_estimate(), self._saved)

    def _validate(self, scheduled: bool) -> None:
        progress, found = self._progress, self.measure()
        if not (found and self._validator):
            return
        kept = not self._by_logs and self.best.judge(found.metrics, scheduled)
        moment = {"step": progress.step, "seconds": progress.seconds}
        progress.validations.append(moment | found.metrics)
        curves = {f"update_gate/{path}": mean for path, mean in found.update_gates.items()}
        remark = " (the starting weights)" if not progress.step else " (best so far)" * kept
        sets = zip([found, *found.further], self._validator.kinds, strict=True)
        for number, (each, kind) in enumerate(sets, 1):
            values = {**each.metrics, "length_ratio": each.length_ratio, "cut_off": each.unfinished}
            group = f"valid_{number}" if number > 1 else "valid"
            curves |= {f"{group}/{name}": value for name, value in values.items()}
            name = (
                f"validation set {number}:"
                if number > 1 and kind == "held out"
                else SET_NAMES[kind]
            )
            log.info("Step %d: %s %s", progress.step, name, _scores(each, remark * (number == 1)))
        self._summaries.scalars(progress.step, curves)
        self._summaries.samples(progress.step, found.samples)
        if kept:
            self._keep(found.metrics)

    def _keep(self, metrics: Mapping[str, float]) -> None:
        if self._saved is None:  # Weights with no checkpoint would pass for a finished model.
            self.save()
        self.best.keep(self._optimizer.best_estimate(), self._progress.step, metrics)


def _scores(found: Validation, remark: str = "") -> str:
    scores = (
        "BLEU {bleu:.2f}, chrF {chrf:.2f}, cross-entropy {cross_entropy:.3f} per token and"
        " {cross_entropy_per_sentence:.2f} per sentence"
    ).format_map(found.metrics)
    cut_off = f" {found.unfinished:,} translation(s) hit the length limit."
    return f"{scores}{remark}.{cut_off if found.unfinished else ''}"
