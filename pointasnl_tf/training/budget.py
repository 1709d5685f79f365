"""Fitting a run into a time budget."""

import dataclasses


@dataclasses.dataclass
class Budget:
    """Estimates, from the speed so far, at which step the time will be spent."""

    seconds: float
    steps_per_epoch: int
    epoch_end_seconds: float = 0.0  # Validation and saving, averaged over the epochs.
    _step_seconds: float = 0.0
    _steps_timed: int = 0

    def record_step(self, seconds: float) -> None:
        # The first step is mostly tracing, so the second replaces it. The mean then looks about 200 steps back.
        self._step_seconds += (seconds - self._step_seconds) / min(max(self._steps_timed, 1), 200)
        self._steps_timed += 1

    def last_step(self, step: int, elapsed: float) -> int | None:
        """None while the speed is not known."""
        left = self.seconds - elapsed - self.epoch_end_seconds
        if left <= 0:
            return step
        if self._steps_timed < 2:
            return None
        return step + int(left / (self._step_seconds + self.epoch_end_seconds / self.steps_per_epoch))
