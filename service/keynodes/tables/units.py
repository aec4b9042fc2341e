"""Units that convert into one another, so that 950 g can stand beside 1.25 kg, or 221K by 1.5M."""

from collections import Counter

from keynodes.tables.rule import Floats, UnitFamily

# Spellings in lower case, and the size of each. Those that mean two things are left out: ton, gal.
_SIZES: dict[UnitFamily, dict[str, float]] = {
    "magnitude": {"k thousand": 1e3, "m mn mio million": 1e6, "b bn billion": 1e9, "t tn": 1e12},
    "mass": {
        "ng": 1e-9,
        "µg μg ug mcg": 1e-6,
        "mg": 1e-3,
        "g gr gram grams": 1,
        "kg kgs kilo kilos": 1e3,
        "t tonne tonnes": 1e6,
        "oz": 28.349523125,
        "lb lbs": 453.59237,
    },
    "length": {
        "nm": 1e-6,
        "µm μm um": 1e-3,
        "mm": 1,
        "cm": 10,
        "m": 1e3,
        "km kms": 1e6,
        "in inch inches": 25.4,
        "ft feet": 304.8,
        "yd": 914.4,
        "mi mile miles": 1_609_344,
    },
    "volume": {
        "µl μl ul": 1e-3,
        "ml cc": 1,
        "cl": 10,
        "dl": 100,
        "l litre litres liter liters": 1e3,
    },
    "duration": {
        "ns": 1e-6,
        "µs μs us": 1e-3,
        "ms": 1,
        "s sec secs second seconds": 1e3,
        "m min mins minute minutes": 6e4,
        "h hr hrs hour hours": 3.6e6,
        "d day days": 8.64e7,
        "wk wks week weeks": 6.048e8,
        "mo month months": 2.6298e9,
        "y yr yrs year years": 3.15576e10,
    },
    "bytes": {
        "b bytes": 1,
        "kb": 1e3,
        "mb": 1e6,
        "gb": 1e9,
        "tb": 1e12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
        "tib": 2**40,
    },
    "frequency": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "energy": {"j": 1, "kj": 1e3, "kcal": 4184, "wh": 3600, "kwh": 3.6e6, "mwh": 3.6e9},
    "power": {"w": 1, "kw": 1e3},
    "pressure": {"pa": 1, "hpa mbar": 100, "kpa": 1e3, "bar": 1e5, "mpa": 1e6, "psi": 6894.757},
}
SIZES = {
    family: {word: size for words, size in sizes.items() for word in words.split()}
    for family, sizes in _SIZES.items()
}


def family_of(counts: Counter[str]) -> UnitFamily | None:
    """The family that nearly all of a column's units are of, if only one fits.

    `counts` has the cells of each unit. `m` alone may be metres, minutes or millions.
    """
    units = Counter[str]()
    for unit, count in counts.items():
        units[unit.lower()] += count if unit else 0
    shares = {family: sum(units[word] for word in sizes) for family, sizes in SIZES.items()}
    best, second = Counter(shares).most_common(2)
    return best[0] if best[1] > max(second[1], 0.9 * units.total()) else None


def convert(values: Floats, unit: str, into: str, family: UnitFamily) -> Floats:
    sizes = SIZES[family]
    return values * sizes[unit.lower()] / sizes[into.lower()]
