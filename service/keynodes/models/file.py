"""The model file: a version and a checksum, then JSON and arrays in a safetensors container."""

import hashlib
import re
import struct

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from keynodes.answers.intervals import Spread
from keynodes.encoding.encoder import Encoder
from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.models import checks
from keynodes.models.header import Header
from keynodes.models.model import Model
from keynodes.models.record import Record
from keynodes.network.network import Network
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.tables.formats.sizes import check_size

MAGIC, VERSION = b"KEYNODES", 1
PREAMBLE = struct.Struct("<8sI4x32s")  # the magic, the version, and the SHA-256 of what follows
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


def write_model(model: Model) -> bytes:
    stored: dict[Network, str] = {}
    arrays: Arrays = {"reference_rows": model.reference_rows, "average": model.average}
    for name, network in model.networks.items():
        if stored.setdefault(network, name) != name:
            continue
        arrays |= to_arrays(network, name)
        if record := model.records.get(name):
            arrays[f"{name}/fit"] = record.fit
            if spread := record.spread:
                arrays |= {f"{name}/spread": spread.weights, f"{name}/scores": spread.scores}
    encoder = model.networks["full"].encoder
    header = Header.model_construct(
        description=model.description,
        report=model.report,
        rules=model.rules,
        target_rules=model.target_rules,
        targets=model.targets,
        features=encoder.features,
        segmented=encoder.segmented,
        clip=encoder.clip,
        stored_as={name: stored[network] for name, network in model.networks.items()},
        forecast_setup=model.forecast_setup,
    )
    arrays["header"] = np.frombuffer(header.model_dump_json().encode(), np.uint8)
    return seal({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def seal(arrays: Arrays) -> bytes:
    body = safetensors.numpy.save(arrays)
    return PREAMBLE.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def read_model(data: bytes, limits: Limits) -> Model:
    check_size(len(data), limits)
    if len(data) < PREAMBLE.size or data[: len(MAGIC)] != MAGIC:
        raise InputError("This is not a Keynodes model file.")
    _, version, digest = PREAMBLE.unpack_from(data)
    if version > VERSION:
        raise InputError(
            f"This model file has format {version}, from a newer version of Keynodes. "
            f"This version reads format {VERSION}: upgrade it."
        )
    body = bytes(data[PREAMBLE.size :])
    try:
        checks.require(hashlib.sha256(body).digest() == digest, "its checksum does not match")
        checks.require(
            data[: PREAMBLE.size] == PREAMBLE.pack(MAGIC, VERSION, digest), "a bad start"
        )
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


def _unpack(arrays: Arrays, limits: Limits) -> Model:
    text = arrays["header"].tobytes()
    checks.require(b"\\u0000" not in text or not _NUL.search(text), "it holds a NUL character")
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
            spread = None
            if not description.classes:
                spread = Spread(arrays[f"{name}/spread"].copy(), arrays[f"{name}/scores"].copy())
            records[name] = Record(arrays[f"{name}/fit"].copy(), spread)
    places = {variant.name: header.stored_as[variant.name] for variant in description.variants}
    model = Model(
        description,
        header.report,
        header.rules,
        header.target_rules,
        header.targets,
        {name: networks[place] for name, place in places.items()},
        header.forecast_setup,
        {name: records[place] for name, place in places.items()} if records else {},
        arrays["reference_rows"].copy(),
        arrays["average"].copy(),
    )
    checks.check_model(model)
    return model
