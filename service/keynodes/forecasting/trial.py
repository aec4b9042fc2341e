"""The sampled rows beside their outcomes: what the network is to learn, and how well it did."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.calibration import Calibration, calibrate
from keynodes.forecasting.origins import Sample
from keynodes.forecasting.planning import ForecastPlan
from keynodes.forecasting.windows import Reading, read
from keynodes.key_nodes.variants import Variant
from keynodes.losses import Loss
from keynodes.results.description import Metrics, VariantDescription
from keynodes.results.metrics import regression_metrics
from keynodes.training.run import Run

_LONGEST_LEASH = 50  # scales: or one series that explodes would set it for all


class Trial:
    def __init__(self, plan: ForecastPlan, sample: Sample, run: Run) -> None:
        parts = []
        for part in read(plan.layout, plan.panel, sample.origins, sample.steps):
            run.check()
            parts.append(part)
        self.reading = reading = Reading.join(parts).take(sample.kept)
        self._outcomes = sample.row_origins + sample.row_steps
        self._actual, self._series = (
            plan.panel.target[self._outcomes],
            plan.panel.owners[self._outcomes],
        )
        self._floor = 0 if plan.is_never_negative else -np.inf

        # Cutting wild outcomes short moves no median, and keeps them from ruling squared errors.
        smoothed = reading.smoothed_with(reading.names)
        misses = ((self._actual - reading.level) / reading.scale - smoothed) * (reading.spread > 0)
        # What a rare covariate does is not wild, so with covariates fewer are cut.
        usual, rare = np.quantile(np.abs(misses), [0.75, 0.97 if plan.inputs else 0.9])
        self._leash = float(min(max(3 * usual, rare), _LONGEST_LEASH + plan.layout.horizon))
        self.wanted = smoothed + misses.clip(-self._leash, self._leash)

    def judge(self, variant: Variant, loss: Loss) -> tuple[Calibration, VariantDescription]:
        columns, rows = variant.network.encoder.columns, variant.held_out.rows
        outputs = loss.decode(variant.held_out.raw)[:, 0]
        calibration = calibrate(
            self.reading, self._outcomes, self._actual, self._leash, columns, rows, outputs
        )
        values = calibration.blend.apply(self.reading.take(rows), columns, outputs)
        return calibration, VariantDescription(
            name=variant.name,
            inputs=list(columns),
            hidden_nodes=variant.network.hidden_nodes,
            error=variant.held_out.error,
            metrics=self._score(rows, values.clip(self._floor)),
            cost=variant.cost,
        )

    def baseline(self, rows: Indices) -> Metrics:
        return self._score(rows, self.reading.naive[rows])

    def _score(self, rows: Indices, values: Doubles) -> Metrics:
        """The MASE is each series' own, averaged. A series that only repeats itself has none."""
        actual, scales = self._actual[rows], self.reading.naive_error[rows]
        has_scale = scales > 1e-12 * np.abs(actual)
        series = self._series[rows][has_scale]
        counts = np.bincount(series)
        sums = np.bincount(series, np.abs(values - actual)[has_scale] / scales[has_scale])
        each = sums[counts > 0] / counts[counts > 0]
        usual = regression_metrics(values[:, None], actual[:, None])
        mase = float(each.mean()) if len(each) else 0.0
        return {"mase": mase, "rmse": usual["rmse"], "mae": usual["mae"]}
