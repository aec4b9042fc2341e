"""The sampled rows beside their outcomes: what there is to learn, and how well it was learned."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.autoregression import Autoregression
from keynodes.forecasting.calibration import Calibration, Errors, calibrate
from keynodes.forecasting.origins import Sample
from keynodes.forecasting.planning import ForecastPlan
from keynodes.forecasting.windows import read_rolling
from keynodes.key_nodes.variants import Variant
from keynodes.losses import Loss
from keynodes.results.description import Metrics, VariantDescription
from keynodes.results.metrics import regression_metrics
from keynodes.results.report import ErrorChange
from keynodes.training.folds import Fold
from keynodes.training.run import Run

_Z_90 = 1.645
_WIDEST_CLIP = 50  # scales: or one series that explodes would set it for all


class Backtest:
    def __init__(self, plan: ForecastPlan, sample: Sample, folds: list[Fold], run: Run) -> None:
        panel, self._horizon = plan.panel, plan.layout.horizon
        features = read_rolling(plan.layout, panel, sample.origins, sample.steps, run.check)
        self.features = features = features.take(sample.kept)
        self._origins, self._outcomes = sample.row_origins, sample.row_origins + sample.row_steps
        self._actual, self._series = panel.target[self._outcomes], panel.owners[self._outcomes]
        self._ages = panel.lasts[self._series] - self._outcomes
        self._floor = 0 if plan.is_never_negative else -np.inf

        # Cutting wild outcomes short moves no median, and keeps them from ruling the fit.
        smoothed = features.smoothed_with(features.names)
        misses = ((self._actual - features.level) / features.scale - smoothed) * (
            features.spread > 0
        )
        # What a rare covariate does is not wild, so with covariates fewer are cut.
        usual, rare = np.quantile(np.abs(misses), [0.75, 0.97 if plan.inputs else 0.9])
        self._clip = float(min(max(3 * usual, rare), _WIDEST_CLIP + self._horizon))
        self._residuals = misses.clip(-self._clip, self._clip)
        self.y = smoothed + self._residuals

        self._misses: dict[str, Doubles] = {}  # of the variants that were evaluated
        self.autoregression = self._fit_autoregression(np.arange(len(misses)))
        self._linear = np.zeros(len(misses))  # on held-out rows, by their own fold's slopes
        for learned, held in {id(fold): (fold.training, fold.held_out) for fold in folds}.values():
            run.check()
            x, steps = features.regressors[:, held], features.steps[held]
            self._linear[held] = self._fit_autoregression(learned).predict(x, steps)

    def _fit_autoregression(self, rows: Indices) -> Autoregression:
        features, rows = self.features, rows[self.features.spread[rows] > 0]
        x, y = features.regressors[:, rows], self._residuals[rows]
        return Autoregression.fit(x, y, features.steps[rows], self._origins[rows], self._horizon)

    def evaluate(self, variant: Variant, loss: Loss) -> tuple[Calibration, VariantDescription]:
        features, columns = self.features, variant.network.encoder.columns
        rows, smoothed = variant.held_out.rows, features.smoothed_with(columns)
        outputs = loss.decode(variant.held_out.raw)[:, 0]
        corrections = np.array([outputs - smoothed[rows], self._linear[rows]])
        residuals = (self._actual - features.level) / features.scale - smoothed
        errors = Errors(
            features, self._outcomes, residuals, self._ages, len(np.unique(self._series))
        )
        calibration = calibrate(errors, rows, corrections, self._clip)
        values = calibration.apply(features.take(rows), columns, corrections, 0.9)[0]
        metrics = self._score(rows, values.clip(self._floor))
        self._misses[variant.name] = values.clip(self._floor) - self._actual[rows]
        return calibration, VariantDescription(
            name=variant.name,
            inputs=list(columns),
            hidden_nodes=variant.network.hidden_nodes,
            error=metrics["rmse"],
            metrics=metrics,
            cost=variant.cost,
        )

    def error_change(self, rows: Indices) -> ErrorChange:
        """Of `key` from `full`. Outcomes within a horizon of each other count as one."""
        size = np.abs(self._misses["full"]).max() or 1
        blocks = np.unique(self._outcomes[rows] // self._horizon, return_inverse=True)[1]
        key, full = (
            np.bincount(blocks, (self._misses[name] / size) ** 2) for name in ("key", "full")
        )
        if not (key.any() and full.any()):
            return ErrorChange(value=0, lower=0, upper=0)
        ratio = np.sqrt(key.sum() / full.sum())
        margin = np.exp(_Z_90 * np.linalg.norm(key / key.sum() - full / full.sum()) / 2)
        return ErrorChange(value=ratio - 1, lower=ratio / margin - 1, upper=ratio * margin - 1)

    def baseline(self, rows: Indices) -> Metrics:
        return self._score(rows, self.features.naive[rows])

    def _score(self, rows: Indices, values: Doubles) -> Metrics:
        """The MASE is each series' own, averaged. A series that only repeats itself has none."""
        actual, scales = self._actual[rows], self.features.naive_error[rows]
        has_scale = scales > 1e-12 * np.abs(actual)
        series = self._series[rows][has_scale]
        counts = np.bincount(series)
        sums = np.bincount(series, np.abs(values - actual)[has_scale] / scales[has_scale])
        each = sums[counts > 0] / counts[counts > 0]
        usual = regression_metrics(values[:, None], actual[:, None])
        mase = float(each.mean()) if len(each) else 0.0
        return {"mase": mase, "rmse": usual["rmse"], "mae": usual["mae"]}
