// What a dataset's job form holds, as a job's request. It is kept for as long as the tab.

const keyOf = (datasetId) => `keynodes.draft.${datasetId}`;

export const loadDraft = (datasetId) => JSON.parse(sessionStorage.getItem(keyOf(datasetId))) ?? {};

export const saveDraft = (datasetId, request) =>
  sessionStorage.setItem(keyOf(datasetId), JSON.stringify(request));

// The options that name columns. The service matches names whatever their case and spaces.
const NAMING = new Set(
  `target ignore categorical numeric keep inputs group time series covariates weight
  exposure`.split(/\s+/),
);
const fold = (name) => name.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

/** The request with each column spelt as in `dataset`, so that the form's controls find it. */
export function respelt(request, dataset) {
  const names = dataset.columns.map(({ name }) => name);
  const known = new Map([
    ...names.map((name) => [fold(name), name]),
    ...names.map((name) => [name, name]),
  ]);
  const spelt = (name) => known.get(name) ?? known.get(fold(name)) ?? name;
  const section = (options) => Object.fromEntries(Object.entries(options).map(entry));
  function entry([option, value]) {
    if (value == null) return [option, value];
    if (NAMING.has(option)) return [option, Array.isArray(value) ? value.map(spelt) : spelt(value)];
    if (option === "costs") {
      return [
        option,
        Object.fromEntries(Object.entries(value).map(([name, cost]) => [spelt(name), cost])),
      ];
    }
    if (option === "groups") return [option, value.map(section)];
    return [
      option,
      ["key_nodes", "validation", "forecast"].includes(option) ? section(value) : value,
    ];
  }
  return section(request);
}
