// What a dataset's job form holds, as a job's request. It is kept for as long as the tab.

const keyOf = (datasetId) => `keynodes.draft.${datasetId}`;

export const loadDraft = (datasetId) => JSON.parse(sessionStorage.getItem(keyOf(datasetId))) ?? {};

export const saveDraft = (datasetId, request) =>
  sessionStorage.setItem(keyOf(datasetId), JSON.stringify(request));
