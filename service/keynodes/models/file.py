"""The model file: JSON and arrays in a safetensors container."""

from typing import Literal

import numpy as np
import safetensors.numpy

from keynodes.answers.schemas import HeldOutFit
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.features import Feature
from keynodes.encoding.targets import Targets
from keynodes.errors import InputError
from keynodes.forecasting.setup import ForecastSetup
from keynodes.key_nodes.report import KeyNodeReport
from keynodes.limits import Limits
from keynodes.models.description import ModelDescription
from keynodes.models.model import Model
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.schema import Schema
from keynodes.tables import Rule


class _Header(Schema):
    version: Literal[1]
    description: ModelDescription
    report: KeyNodeReport
    rules: list[Rule]
    target_rules: list[Rule]
    targets: Targets
    features: list[Feature]
    segmented: bool
    clip: bool
    forecast_setup: ForecastSetup | None
    fits: dict[str, HeldOutFit]


def write_model(model: Model) -> bytes:
    encoder = model.networks["full"].encoder
    header = _Header(
        version=1,
        description=model.description,
        report=model.report,
        rules=model.rules,
        target_rules=model.target_rules,
        targets=model.targets,
        features=encoder.features,
        segmented=encoder.segmented,
        clip=encoder.clip,
        forecast_setup=model.forecast_setup,
        fits=model.fits,
    )
    arrays: Arrays = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}
    arrays["reference_rows"] = model.reference_rows
    for name, network in model.networks.items():
        arrays |= to_arrays(network, name)
    return safetensors.numpy.save(arrays)


def read_model(data: bytes, limits: Limits) -> Model:
    try:
        arrays = safetensors.numpy.load(data)
        header = _Header.model_validate_json(arrays["header"].tobytes())
        columns = [one.name for one in header.description.inputs]
        encoder = Encoder(columns, header.features, segmented=header.segmented, clip=header.clip)
        networks = {
            one.name: from_arrays(arrays, one.name, encoder.select(one.inputs), header.targets.size)
            for one in header.description.variants
        }
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError("This is not a Keynodes model file, or it is damaged.") from error
    return Model(
        header.description,
        header.report,
        header.rules,
        header.target_rules,
        header.targets,
        networks,
        header.forecast_setup,
        arrays["reference_rows"],
        header.fits,
    )
