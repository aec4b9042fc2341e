"""The model file: a version and a checksum, then JSON and arrays in a safetensors container."""

import hashlib
import re
import struct
from typing import cast

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from keynodes.encoding.encoder import Encoder
from keynodes.errors import InputError, require
from keynodes.forecasting.setup import FittedForecast
from keynodes.inference.fitted import FittedModel, FittedTable
from keynodes.inference.intervals import ConformalScale
from keynodes.inference.record import Record
from keynodes.limits import Limits
from keynodes.losses import StoredLoss
from keynodes.model import checks
from keynodes.model.header import Header
from keynodes.network.network import Network
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.tables.formats.sizes import check_size

MAGIC, VERSION = b"KEYNODES", 2  # every earlier version is read too
PREAMBLE = struct.Struct("<8sI4x32s")  # the magic, the version, and the SHA-256 of what follows
_SCORES = {False: "scores", True: "signed_scores"}
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def write_model(model: FittedModel) -> bytes:
    stored: dict[Network, str] = {}
    table = model if isinstance(model, FittedTable) else None
    arrays: Arrays = {
        "reference_rows": table.reference_rows if table else np.empty((0, 0)),
        "average": table.average if table else np.empty(0),
    }
    for name, network in model.networks.items():
        if stored.setdefault(network, name) != name:
            continue
        arrays |= to_arrays(network, name) | (
            _record_arrays(table.records[name], name) if table else {}
        )
    records = {name: table.records[name] for name in stored.values()} if table else {}
    encoder = model.networks["full"].encoder
    header = Header.model_construct(
        description=model.description,
        report=model.report,
        rules=table.rules if table else [],
        target_rules=model.target_rules,
        targets=cast(StoredLoss, model.loss),
        features=encoder.features,
        segmented=encoder.segmented,
        clip=encoder.clip,
        stored_as={name: stored[network] for name, network in model.networks.items()},
        forecast_setup=model.forecast_setup if isinstance(model, FittedForecast) else None,
        exposure_rule=table.exposure_rule if table else None,
        weight_rule=table.weight_rule if table else None,
        drift_reference=table.drift_reference if table else None,
        curves={name: one.curves for name, one in records.items() if one.curves},
    )
    arrays["header"] = np.frombuffer(header.model_dump_json().encode(), np.uint8)
    return seal({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def seal(arrays: Arrays) -> bytes:
    body = safetensors.numpy.save(arrays)
    return PREAMBLE.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def read_model(data: bytes, limits: Limits) -> FittedModel:
    check_size(len(data), limits)
    if len(data) < PREAMBLE.size or data[: len(MAGIC)] != MAGIC:
        raise InputError("This is not a Keynodes model file.")
    _, version, digest = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise InputError(
            f"This model file has format {version}, from a newer version of Keynodes. "
            f"This version reads up to format {VERSION}: upgrade it."
        )
    body = bytes(data[PREAMBLE.size :])
    try:
        require(hashlib.sha256(body).digest() == digest, "its checksum does not match")
        is_whole = data[: PREAMBLE.size] == PREAMBLE.pack(MAGIC, version, digest)
        require(version and is_whole, "a bad start")
        return _unpack(safetensors.numpy.load(body), limits)
    except InputError:
        raise
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        cause = f"{'.'.join(map(str, fault['loc'])) or 'header'}: {fault['msg']}"
    except KeyError as error:
        cause = f"it lacks {error}"
    except (safetensors.SafetensorError, ValueError, TypeError, OverflowError) as error:
        cause = str(error)
    raise InputError(f"The model file is damaged: {ascii(cause[:200])[1:-1]}.")


def _unpack(arrays: Arrays, limits: Limits) -> FittedModel:
    text = arrays["header"].tobytes()
    require(b"\\u0000" not in text or not _NUL.search(text), "it holds a NUL character")
    header = Header.model_validate_json(text)
    checks.check_header(header, limits)
    description = header.description
    columns = [one.name for one in description.inputs]
    whole = Encoder(columns, header.features, segmented=header.segmented, clip=header.clip)
    networks, records = {}, {}
    for variant in description.variants:
        if (name := variant.name) != header.stored_as[name]:
            continue
        checks.check_weights(arrays[f"{name}/links"].size, limits)
        encoder = whole if name == "full" else whole.select(variant.inputs)
        networks[name] = from_arrays(arrays, name, encoder, header.targets.size)
        if not header.forecast_setup:
            records[name] = _read_record(arrays, name, header)
    places = {variant.name: header.stored_as[variant.name] for variant in description.variants}
    by_variant = {name: networks[place] for name, place in places.items()}
    checks.check_networks(description, by_variant)
    common = description, header.report, header.target_rules, header.targets, by_variant
    if header.forecast_setup:
        return FittedForecast(*common, header.forecast_setup)
    model = FittedTable(
        *common,
        header.rules,
        {name: records[place] for name, place in places.items()},
        arrays["reference_rows"].copy(),
        arrays["average"].copy(),
        header.exposure_rule,
        header.weight_rule,
        header.drift_reference,
    )
    checks.check_table_model(model)
    return model


def _record_arrays(record: Record, name: str) -> Arrays:
    arrays: Arrays = {"fit": record.fit}
    if scale := record.conformal_scale:
        arrays |= {"spread": scale.weights, _SCORES[scale.is_signed]: scale.scores}
    return {f"{name}/{part}": array for part, array in arrays.items()}


def _read_record(arrays: Arrays, name: str, header: Header) -> Record:
    fit, is_signed = arrays[f"{name}/fit"].copy(), f"{name}/{_SCORES[True]}" in arrays
    if header.description.classes:
        return Record(fit, curves=header.curves.get(name))
    weights, scores = (arrays[f"{name}/{part}"].copy() for part in ("spread", _SCORES[is_signed]))
    return Record(fit, ConformalScale(weights, scores, is_signed))
