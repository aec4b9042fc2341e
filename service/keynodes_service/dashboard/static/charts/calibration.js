// Whether a probability means what it says: each group of rows' share of positives against it.

import { percent } from "../core/format.js";
import { chart, diagonal, hover, short } from "./chart.js";

export function calibrationChart({ calibration, positive }) {
  // A rare outcome's points would all sit in one corner of the whole square.
  const top = Math.min(
    1,
    1.15 * Math.max(...calibration.flatMap((bin) => [bin.predicted, bin.observed])),
  );
  const axis = (text) => ({ title: { text }, range: [0, top], tickformat: "~%" });
  const words = ({ predicted, observed, share }) =>
    `${percent(share, 0)} of rows<br>Predicted ${percent(predicted)}<br>Seen ${percent(observed)}`;
  return chart("Observed share against predicted probability", 330, (theme) => ({
    data: [
      {
        x: calibration.map((bin) => bin.predicted),
        y: calibration.map((bin) => bin.observed),
        mode: "lines+markers",
        marker: { size: 8 },
        cliponaxis: false,
        ...hover(calibration.map(words)),
      },
    ],
    layout: {
      xaxis: axis(`Predicted probability of ${short(positive, 20)}`),
      yaxis: axis("Observed share"),
      shapes: [diagonal([0, top], theme)],
    },
  }));
}
