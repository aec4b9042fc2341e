// Numbers as people type them: 2.5 and 2,5 and 12,500 and 1.234,5.

const spelling = (point, group) =>
  new RegExp(
    `^[-+]?(?=\\D?\\d)(\\d*|[1-9]\\d{0,2}([${group} ']\\d{3})+)([${point}]\\d*)?(e[-+]?\\d+)?$`,
    "i",
  );
const [WITH_POINT, WITH_COMMA] = [spelling(".", ","), spelling(",", ".")];

// The pages write a decimal point. Where the browser's language does too, that settles 12,500.
const hasDecimalComma = (0.5).toLocaleString(navigator.language).includes(",");

/** What the text can mean, from the smallest: no number, one, or two if it is ambiguous. */
export function readings(typed) {
  const text = typed.trim().replaceAll("−", "-").replaceAll("’", "'").replace(/\s/g, " ");
  const found = [
    WITH_POINT.test(text) && Number(text.replace(/[, ']/g, "")),
    WITH_COMMA.test(text) && Number(text.replace(/[. ']/g, "").replace(",", ".")),
  ].filter(Number.isFinite);
  return hasDecimalComma ? [...new Set(found)].sort((a, b) => a - b) : found.slice(0, 1);
}

/** For a field. It has one reading: 1.234 may become 1.2340. */
export const unambiguous = (value) => (readings(`${value}`).length > 1 ? `${value}0` : `${value}`);

/** The question to ask if the text has two readings. */
export function ambiguity(typed) {
  const found = readings(typed).map(unambiguous);
  return found.length > 1
    ? `${typed.trim()} could mean ${found.join(" or ")}. Type one of these.`
    : "";
}
