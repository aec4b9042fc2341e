"""What extraction found. Nothing here trains."""

from dataclasses import dataclass

from keynodes.key_nodes.ranking import Ranker
from keynodes.key_nodes.rounds import Round, key_round, main_rounds
from keynodes.options import KeyNodeOptions
from keynodes.results.report import Verification
from keynodes.training.problem import Problem


@dataclass(frozen=True)
class EliminationPath:
    problem: Problem
    options: KeyNodeOptions
    ranker: Ranker
    rounds: tuple[Round, ...]  # `full` first
    floor: float  # an error under this is rounding
    is_cut_short: bool  # by the time limit
    verification: Verification | None

    @property
    def key(self) -> Round:
        return key_round(self.rounds, self.options, self.floor)

    @property
    def main_rounds(self) -> list[Round]:
        return main_rounds(self.rounds, self.options, self.floor)
