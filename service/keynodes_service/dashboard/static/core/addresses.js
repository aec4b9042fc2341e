// Addresses of the API and of the pages. All are relative, so a proxy may add a prefix.

/** A template whose values are escaped: path`v1/models/${ref}`. */
export const path = (parts, ...values) =>
  String.raw(parts, ...values.map((value) => encodeURIComponent(value).replaceAll("%40", "@")));

/** Leaves out the parameters that are null or undefined. */
export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export const referenceOf = (model) => `${model.name}@${model.version}`;

export const modelRoute = (model, action) => path`v1/models/${referenceOf(model)}/${action}`;

export const aliasRoute = (model, alias) => path`v1/models/${model.name}/aliases/${alias}`;

export const links = {
  home: "#/",
  dataset: (id) => path`#/datasets/${id}`,
  again: (datasetId, jobId) => withQuery(links.dataset(datasetId), { like: jobId }),
  job: (id) => path`#/jobs/${id}`,
  model: (model) => path`#/models/${referenceOf(model)}`,
};
