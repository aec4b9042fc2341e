"""What a forecasting model keeps beside its networks."""

from keynodes.schema import Schema


class ForecastSetup(Schema):
    horizon: int
